package lifecycle

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/redact"
	"gatekeeper/internal/verdict"
)

// newResult is the receipt of a gate that has not run.
func newResult(cfg Config, g *gate.Gate) *receipt.Result {
	r := &receipt.Result{
		Format: receipt.Format, Version: cfg.Version, Run: cfg.Run, Gate: g.Name, Started: time.Now().UTC(), Host: undescribedHost(g.Host),
		Group: g.Group, RunFrozen: cfg.RunFrozen, Attempt: 1, Checks: notRun(g),
		Inputs: receipt.Inputs{
			TaskSHA256: fmt.Sprintf("%x", sha256.Sum256(g.Task)), ConfigSHA256: g.Config.SHA256,
			Variables: cfg.forEvidence(g).Config.Variables, Files: g.Config.Files,
			ConfigRef: g.Config.Revision.Ref, ConfigCommit: g.Config.Revision.Commit,
		},
	}
	if change := g.GivenChange(); change != nil {
		r.Inputs.Ref = change.Ref
		r.Inputs.Patch = change.File
	}
	if start := cfg.Resume[g.Name]; start != nil {
		resumeResult(r, start)
	}
	return r
}

func notRun(g *gate.Gate) (results []receipt.CheckResult) {
	for _, c := range g.Checks {
		results = append(results, verdict.NotRun(c))
	}
	return results
}

// forEvidence returns a gate with its secrets masked in its task and its variables.
func (cfg Config) forEvidence(g *gate.Gate) *gate.Gate {
	var secrets []string
	for _, name := range secretNames(g) {
		if value, _ := cfg.LookupEnv(name); value != "" {
			secrets = append(secrets, value)
		}
	}
	mask := redact.New(secrets...)
	masked := *g
	masked.Task = []byte(mask.String(string(g.Task)))
	masked.Config.Variables = maps.Clone(g.Config.Variables)
	for name, v := range g.Config.Variables {
		if mask.String(string(v.Value)) != string(v.Value) {
			v.Value = json.RawMessage(`"***"`) // the whole value, so that it stays JSON
			masked.Config.Variables[name] = v
		}
	}
	cfg.maskCommandEnvs(&masked)
	return &masked
}

// judge has the record judged.
func (j *job) judge() error {
	j.accept(verdict.Judge(j.gate, j.record, j.evidence.FS()))
	return nil
}

// accept copies a judgement into the receipt, with its secrets masked.
func (j *job) accept(v verdict.Result) {
	for i := range v.Reasons {
		j.maskEach(&v.Reasons[i].Message, &v.Reasons[i].Hint)
	}
	for i := range v.Rules {
		j.maskEach(&v.Rules[i].Message, &v.Rules[i].Hint)
	}
	for i := range v.Checks {
		j.maskEach(&v.Checks[i].Detail)
		if t := v.Checks[i].Tests; t != nil {
			t.TestChanges = gate.TestChanges{Fixed: j.maskAll(t.Fixed), Broken: j.maskAll(t.Broken), Added: j.maskAll(t.Added), Removed: j.maskAll(t.Removed)}
		}
	}
	for _, warning := range v.Warnings {
		j.warn(warning)
	}
	r := j.result
	r.Verdict = v.Verdict
	r.Reasons = v.Reasons
	r.Proof = v.Proof
	r.Checks = v.Checks
	r.Rules = v.Rules
	r.Drift = v.Drift
	for _, results := range v.Tests {
		if err := j.keepTests(results); err != nil {
			j.evidenceFailed(err)
		}
	}
}

// keepTests writes the result of each test of a block.
func (j *job) keepTests(results receipt.TestResults) error {
	file, err := j.evidence.Create(receipt.FileTests(results.Name))
	if err != nil {
		return err
	}
	// The tests are encoded one at a time, so that the file is never in memory as a whole.
	tests := results.Tests
	results.Tests = []receipt.TestResult{}
	empty, err := json.Marshal(results)
	out := bufio.NewWriter(file)
	enc := json.NewEncoder(out)
	const end = "]}"
	fmt.Fprintln(out, strings.TrimSuffix(string(empty), end))
	for i, t := range tests {
		if i > 0 {
			fmt.Fprint(out, ",")
		}
		j.maskEach(&t.ID, &t.Class, &t.Name, &t.File, &t.Message)
		err = cmp.Or(err, enc.Encode(t))
	}
	fmt.Fprintln(out, end)
	return errors.Join(err, out.Flush(), file.Close())
}

// block adds a reason to a gate that may have been judged already. It can take
// a PASS away, and never hides a FAIL.
func (j *job) block(reason gate.Reason) {
	j.maskEach(&reason.Message, &reason.Hint)
	r := j.result
	if !slices.Contains(r.Reasons, reason) {
		r.Reasons = append(r.Reasons, reason)
	}
	r.Verdict = gate.VerdictOf(r.Reasons)
	r.Proof = nil
}

// evidenceFailed takes back a PASS that cannot be shown.
func (j *job) evidenceFailed(err error) {
	j.block(gate.Reasonf(gate.Unfinished, "cannot complete the evidence: %v", err))
}

// finish completes the evidence.
func (j *job) finish() {
	if err := j.evidence.Finish(j.run.forEvidence(j.gate), j.result); err != nil {
		j.evidenceFailed(err)
		_ = j.evidence.Finish(j.run.forEvidence(j.gate), j.result) // this records the failure, if anything can
	}
	j.emit(event.Event{Type: event.GateFinished, Result: j.result, Evidence: j.evidence.Path()})
}
