package verify

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

// Config is a gate file as its reader has resolved it.
type Config struct {
	Gates []*gate.Gate
	Root  string // of the repository that holds the file; empty if none does
	// AnyChange accepts a change that the run got from --ref or --patch.
	AnyChange bool
}

// GateNames returns the declared names of the gates whose evidence is in dir.
func GateNames(dir string) (names []string, _ error) {
	records, err := evidence.Open(dir)
	for _, rec := range records {
		name, _ := gate.SplitTrial(rec.Result.Gate)
		names = append(names, name)
	}
	return names, err
}

func (c *Config) names() (names []string) {
	if c != nil {
		for _, g := range c.Gates {
			names = append(names, g.Name)
		}
	}
	return names
}

// Gate returns the gate of this name, or the one that it is a trial of. It is nil if there is none.
func (c *Config) Gate(name string) *gate.Gate {
	name, _ = gate.SplitTrial(name)
	if i := slices.IndexFunc(c.Gates, func(g *gate.Gate) bool { return g.Name == name }); i >= 0 {
		return c.Gates[i]
	}
	return nil
}

// Differences says how a gate's evidence differs from the gate that would run now.
func (c *Config) Differences(rec *evidence.Record) []string {
	recorded, err := rec.Gate()
	if err != nil {
		return []string{err.Error()}
	}
	if declared := c.Gate(rec.Result.Gate); declared != nil && declared.GivenChange() == nil && recorded.GivenChange() != nil {
		return []string{"the run had --ref or --patch"}
	}
	return c.differences(recorded, rec.Result)
}

// differences says how a recorded run differs from what the file declares.
func (c *Config) differences(recorded *gate.Gate, r *receipt.Result) (problems []string) {
	declared := c.Gate(r.Gate)
	if declared == nil {
		return []string{"the gate file declares no gate " + r.Gate}
	}
	problems = slices.Concat(variableDifferences(r.Inputs.Variables, declared.Config.Variables), fileDifferences(r.Inputs.Files, declared.Config.Files))
	if r.Inputs.TaskSHA256 != fmt.Sprintf("%x", sha256.Sum256(declared.Task)) {
		problems = append(problems, "the run had another task than the gate file gives")
	}
	if change := recorded.GivenChange(); change != nil && declared.GivenChange() == nil {
		declared = declared.WithChange(*change)
		if !c.AnyChange {
			problems = append(problems, "the run proved a change from --ref or --patch, and not what the gate file declares. To accept that, add --result REV or --any-change")
		}
	}
	want := c.asRecorded(declared, recorded)
	want.Name = r.Gate // a trial has its own
	if recorded.Host.Ref() != want.Host.Ref() {
		problems = append(problems, fmt.Sprintf("the run was on host %s, not on %s. To accept that, add --host %[1]s", recorded.Host.Ref(), want.Host.Ref()))
		want.Host = recorded.Host
	}
	had, hadErr := json.Marshal(recorded)
	has, hasErr := json.Marshal(want)
	if err := cmp.Or(hadErr, hasErr); err != nil {
		return append(problems, err.Error())
	}
	if paths := changedPaths("", had, has); len(paths) > 0 {
		problems = append(problems, "the recorded gate differs from the gate file in "+text.List(paths))
	}
	// An assertion is recorded as it is written, without the locals that it uses.
	if len(declared.Asserts) > 0 && r.Inputs.ConfigSHA256 != declared.Config.SHA256 {
		problems = append(problems, "the gate has assertions, and the gate file is not byte for byte the one that ran: compare its text and its line endings")
	}
	return problems
}

// asRecorded returns the gate.json that declared would have given, in the
// folder and on the commit of the recorded run.
func (c *Config) asRecorded(declared, recorded *gate.Gate) *gate.Gate {
	g := evidence.Recorded(declared)
	here := filepath.Dir(declared.Config.Path)
	there := filepath.Dir(recorded.Config.Path)
	moved := func(path, recordedPath string) string {
		if rel, err := filepath.Rel(here, path); err == nil && filepath.Join(there, rel) == recordedPath {
			return recordedPath
		}
		return path
	}
	g.Config = recorded.Config
	g.Host.CAFile = moved(g.Host.CAFile, recorded.Host.CAFile)
	g.TaskFile = moved(g.TaskFile, recorded.TaskFile)
	g.Source.Repo = moved(g.Source.Repo, recorded.Source.Repo)
	g.Source.SHA = recorded.Source.SHA
	if g.Source.Dir == "" && g.Source.Repo == "" && c.Root != "" {
		g.Source.Dir, _ = filepath.Rel(c.Root, here) // both are absolute
	}
	g.Source.Dir = filepath.Clean(g.Source.Dir)
	if recorded.Source.Dir == "" && declared.Source.Dir == "" {
		g.Source.Dir = "" // the run ended before it had found the commit
	}
	if g.Patch != nil && recorded.Patch != nil {
		patch := *g.Patch
		patch.File = moved(patch.File, recorded.Patch.File)
		g.Patch = &patch
	}
	if g.Fingerprint != nil && recorded.Fingerprint != nil {
		rule := *g.Fingerprint
		rule.Baseline = moved(rule.Baseline, recorded.Fingerprint.Baseline)
		rule.EnvTemplate = moved(rule.EnvTemplate, recorded.Fingerprint.EnvTemplate)
		g.Fingerprint = &rule
	}
	// Where an operator keeps SSH keys is no part of what was proved.
	g.Host.IdentityFile = recorded.Host.IdentityFile
	g.Host.KnownHostsFile = recorded.Host.KnownHostsFile
	if g.Host.Shared {
		g.Host.MaxLifetime = recorded.Host.MaxLifetime // by default it depends on which gates were selected
	}
	return g
}

func variableDifferences(had, has map[string]gate.Variable) (problems []string) {
	if had == nil && len(has) > 0 {
		return []string{"the receipt is from an older gatekeeper, and does not say which values the variables had"}
	}
	for _, name := range keysOfBoth(had, has) {
		then, recorded := had[name]
		now, declared := has[name]
		switch {
		case !recorded:
			problems = append(problems, fmt.Sprintf("the run had no variable %q", name))
		case !declared:
			problems = append(problems, fmt.Sprintf("the run had the variable %q, which the gate file does not declare", name))
		case !bytes.Equal(compact(then.Value), compact(now.Value)):
			problems = append(problems, fmt.Sprintf("variable %q was %.200s in the run (from %s), and is %.200s here", name, compact(then.Value), then.Source, compact(now.Value)))
		}
	}
	return problems
}

// compact gives a value one spelling, however it was indented and escaped.
func compact(value json.RawMessage) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		return value
	}
	return data
}

func fileDifferences(had, has map[string]string) []string {
	if had == nil && len(has) > 0 {
		return []string{"the receipt is from an older gatekeeper, and does not say what was in the files that the gate file reads"}
	}
	changed := slices.DeleteFunc(keysOfBoth(had, has), func(name string) bool { return had[name] == has[name] })
	if len(changed) == 0 {
		return nil
	}
	return []string{"the files that the gate file reads are not those of the run: " + text.List(changed)}
}

// changedPaths names the places where two JSON values differ, such as checks[0].run.
func changedPaths(path string, a, b json.RawMessage) (paths []string) {
	if bytes.Equal(a, b) {
		return nil
	}
	var objectA, objectB map[string]json.RawMessage
	var listA, listB []json.RawMessage
	if json.Unmarshal(a, &objectA) == nil && json.Unmarshal(b, &objectB) == nil {
		for _, key := range keysOfBoth(objectA, objectB) {
			child := key
			if path != "" {
				child = path + "." + key
			}
			paths = append(paths, changedPaths(child, objectA[key], objectB[key])...)
		}
	} else if json.Unmarshal(a, &listA) == nil && json.Unmarshal(b, &listB) == nil && len(listA) == len(listB) {
		for i := range listA {
			paths = append(paths, changedPaths(fmt.Sprintf("%s[%d]", path, i), listA[i], listB[i])...)
		}
	}
	if len(paths) == 0 {
		return []string{path}
	}
	return paths
}

func keysOfBoth[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
