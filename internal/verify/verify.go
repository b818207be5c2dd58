// Package verify decides whether evidence is sound, and whether it proves what
// its reader demands. Evidence never meets a demand by being silent about it.
package verify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

// Demands are what evidence must show, beyond being sound. Each may be left out.
type Demands struct {
	Trust   *evidence.Trust
	Verdict *gate.Verdict
	SHA     string // the commit, or the start of its id, in lower case
	Tree    string // git's id for the tree that must have been proved
	Proof   []receipt.Proof
	Gates   []string
	Config  *Config
	// Unfinished accepts a run that was killed, as far as its last checkpoint.
	Unfinished bool
}

// Report is all that was found.
type Report struct {
	Dir      string
	Gates    []Finding
	Problems []string // of the folder as a whole
	Notes    []string
}

// Finding is what was found in one gate's evidence.
type Finding struct {
	*evidence.Record
	Author   string // who signed it, when a trusted key proved that
	Problems []string
}

// OK reports whether the evidence is sound and meets every demand.
func (r *Report) OK() bool {
	return len(r.Problems) == 0 && !slices.ContainsFunc(r.Gates, func(f Finding) bool { return len(f.Problems) > 0 })
}

// Folder checks the evidence in dir, which is a run's folder or a gate's. An
// error means that it cannot be read.
func Folder(dir string, want Demands) (*Report, error) {
	records, err := evidence.Open(dir)
	if err != nil {
		return nil, err
	}
	if want.Verdict == nil && (want.Tree != "" || len(want.Proof) > 0) {
		want.Verdict = new(gate.Pass) // nothing else proves anything
	}
	report := &Report{Dir: dir, Problems: evidence.VerifyRun(dir, records)}
	present := map[string]bool{}
	for _, rec := range records {
		report.Gates = append(report.Gates, want.check(rec))
		present[rec.Result.Gate] = true
		declaredAs, _ := gate.SplitTrial(rec.Result.Gate)
		present[declaredAs] = true
	}
	first := records[0].Result
	if evidence.IsRun(dir, records) {
		report.Notes = append(report.Notes, "no receipt covers the run's own junit.xml and index.html; each gate's reports are covered")
	} else if len(first.RunGates) > 1 {
		report.Notes = append(report.Notes, fmt.Sprintf("this is only gate %s, of a run that had %s", first.Gate, text.List(first.RunGates)))
	}
	absent := func(names []string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return present[name] })
	}
	declared := want.Config.names()
	if names := absent(expand(want.Gates, slices.Concat(first.RunGates, declared))); len(names) > 0 {
		report.Problems = append(report.Problems, "it holds no evidence of gate "+text.List(names))
	} else if names := absent(declared); len(names) > 0 {
		report.Notes = append(report.Notes, "the gate file also declares "+text.List(names)+", of which there is no evidence here. To demand a gate, add --gate NAME")
	}
	if want.Trust == nil {
		report.Notes = append(report.Notes, "nothing was proved about the author: anyone can write a receipt. To check its signature, add --key FILE")
	}
	return report, nil
}

// expand replaces a pattern, or the name of a module or a for_each, by the names of its gates among all.
func expand(names, all []string) (expanded []string) {
	slices.Sort(all)
	all = slices.Compact(all)
	for _, name := range names {
		members := slices.DeleteFunc(slices.Clone(all), func(g string) bool { return !gate.Selects(name, g) })
		if len(members) == 0 {
			members = []string{name}
		}
		expanded = append(expanded, members...)
	}
	return expanded
}

func (want Demands) check(rec *evidence.Record) Finding {
	f := Finding{Record: rec}
	if want.Unfinished && rec.Unfinished() {
		f.Problems = rec.VerifyCheckpoint(want.Trust)
	} else {
		f.Author, f.Problems = rec.Verify(want.Trust)
	}
	f.Problems = append(f.Problems, want.unmet(rec.Result)...)
	recorded, err := rec.Gate()
	if err != nil {
		f.Problems = append(f.Problems, err.Error())
		return f
	}
	if why := contradiction(recorded, rec.Result); why != "" {
		f.Problems = append(f.Problems, fmt.Sprintf("the verdict %s does not follow from the receipt: %s", rec.Result.Verdict, why))
	}
	if want.Config != nil {
		f.Problems = append(f.Problems, want.Config.differences(recorded, rec.Result)...)
	}
	return f
}

func (want Demands) unmet(r *receipt.Result) (problems []string) {
	switch {
	case want.Verdict == nil:
	case r.Verdict != *want.Verdict:
		problems = append(problems, fmt.Sprintf("the verdict is %s, not %s", r.Verdict, *want.Verdict))
	case r.ReplayOf != "":
		problems = append(problems, "this is a replay of run "+r.ReplayOf+", which judged no rule")
	case r.Verdict == gate.Pass && !r.Teardown.Confirmed:
		problems = append(problems, "the verdict is pass, but teardown was not confirmed")
	}
	if !strings.HasPrefix(r.Inputs.SHA, want.SHA) {
		problems = append(problems, fmt.Sprintf("the run was on commit %s, not %s", cmp.Or(r.Inputs.SHA, "none"), want.SHA))
	}
	switch {
	case want.Tree == "":
	case r.Proved == nil:
		problems = append(problems, "the receipt does not say which tree was proved: it is from an older gatekeeper, or the run ended early")
	case r.Proved.Tree != want.Tree:
		problems = append(problems, fmt.Sprintf("the tree that was proved is %s, and --result has the tree %s", r.Proved.Tree, want.Tree))
	}
	for _, proof := range want.Proof {
		if !slices.Contains(r.Proof, proof) {
			problems = append(problems, fmt.Sprintf("the receipt's proof is %v, which lacks %s", r.Proof, proof))
		}
	}
	return problems
}
