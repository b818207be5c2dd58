// Package resume works out which gates of a run are to run again, and what each
// takes over from its evidence. It takes nothing from evidence that does not verify.
package resume

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/text"
	"gatekeeper/internal/verify"
)

// Options are what the operator brings to the evidence.
type Options struct {
	Config verify.Config // the gates that are selected, as the gate file has them now
	Chosen []string      // the values of --gate
	Signer *evidence.Signer
	// GivenTrees returns the tree that each of these gates, which have a patch, would prove now.
	GivenTrees func([]*gate.Gate) ([]string, error)
}

// Plan says how a run is to be finished.
type Plan struct {
	Out       string       // the run's folder
	Gates     []*gate.Gate // to run again
	Starts    map[string]*record.Start
	Standing  []*evidence.Record // the gates that keep their verdict
	Others    []*evidence.Record // the rest of the run, unverified, when only one gate's folder was named
	Absent    []string           // the gates that are selected now, and that the run's folder does not hold
	RunFrozen bool

	from   map[string]*evidence.Record
	signer *evidence.Signer
}

// Prepare verifies the evidence in dir, and compares it with the gate file. It changes nothing.
func Prepare(dir string, opts Options) (*Plan, error) {
	report, err := verify.Folder(dir, verify.Demands{Trust: opts.Signer.Trust(), Unfinished: true})
	if err != nil {
		return nil, err
	}
	if problems := problemsOf(report); len(problems) > 0 {
		return nil, gate.Reasonf(gate.BadConfig, "cannot resume from %s, which does not verify: %s", dir, text.List(problems)).
			WithHint("to start afresh, run apply without --resume")
	}
	for _, name := range opts.Chosen {
		if !holdsGate(report, name) {
			return nil, gate.Reasonf(gate.BadConfig, "cannot resume gate %s, because %s holds no evidence of it", name, dir).
				WithHint("to run it for the first time, leave out --resume")
		}
	}
	p := &Plan{Out: filepath.Dir(report.Gates[0].Dir), Starts: map[string]*record.Start{}, from: map[string]*evidence.Record{}, signer: opts.Signer}
	commits := map[ref]string{}
	for _, found := range report.Gates {
		rec, r := found.Record, found.Result
		declared := opts.Config.Gate(r.Gate)
		if declared == nil && len(opts.Chosen) > 0 {
			p.Standing = append(p.Standing, rec)
			continue
		}
		if changes := opts.Config.Differences(rec); len(changes) > 0 {
			return nil, gate.Reasonf(gate.BadConfig, "cannot resume gate %s, because it has changed: %s", r.Gate, strings.Join(changes, "; ")).
				WithHint("give the gate file, the variables and the flags of that run; to run the gate as it is now, leave out --resume")
		}
		if trusted(rec) && r.Inputs.SHA != "" {
			commits[refOf(declared)] = r.Inputs.SHA
		}
		p.RunFrozen = p.RunFrozen || r.RunFrozen
		if !runsAgain(r) {
			p.Standing = append(p.Standing, rec)
		} else if err := p.add(rec, *declared); err != nil {
			return nil, gate.Reasonf(gate.BadConfig, "cannot resume gate %s: %v", r.Gate, err).WithHint("to start afresh, run apply without --resume")
		}
	}
	if err := p.sameChanges(opts); err != nil {
		return nil, err
	}
	if only := report.Gates[0].Record; only.Dir == filepath.Clean(dir) {
		all, _ := evidence.Open(p.Out) // they are only for the run's reports
		p.Others = slices.DeleteFunc(all, func(rec *evidence.Record) bool {
			return rec.Dir == only.Dir || rec.Result.FirstRun() != only.Result.FirstRun()
		})
	} else {
		p.Absent = absent(report, opts.Config.Gates)
	}
	for _, g := range p.Gates {
		// A gate that never found its commit gets the one that the same name meant to the others.
		start := p.Starts[g.Name]
		start.SHA = cmp.Or(start.SHA, commits[refOf(g)])
		g.Source.SHA = cmp.Or(start.SHA, g.Source.SHA)
	}
	return p, nil
}

func holdsGate(report *verify.Report, chosen string) bool {
	return slices.ContainsFunc(report.Gates, func(found verify.Finding) bool {
		name, _ := gate.SplitTrial(found.Result.Gate)
		return gate.Selects(chosen, name)
	})
}

func absent(report *verify.Report, selected []*gate.Gate) (names []string) {
	held := map[string]bool{}
	for _, found := range report.Gates {
		name, _ := gate.SplitTrial(found.Result.Gate)
		held[name] = true
	}
	for _, g := range selected {
		if !held[g.Name] {
			names = append(names, g.Name)
		}
	}
	return names
}

// ref is the name that a gate gives its commit.
type ref struct{ repo, name string }

func refOf(g *gate.Gate) ref { return ref{g.Source.Repo, g.Source.SHA} }

func problemsOf(report *verify.Report) []string {
	problems := slices.Clone(report.Problems)
	for _, found := range report.Gates {
		r := found.Result
		for _, problem := range found.Problems {
			problems = append(problems, r.Gate+": "+problem)
		}
		if r.ReplayOf != "" {
			problems = append(problems, r.Gate+": it is a replay, which judged no rule")
		}
		if filepath.Base(found.Dir) != r.Gate {
			problems = append(problems, r.Gate+": name it by a path that ends in the gate's name")
		}
	}
	return problems
}

// trusted is false for a gate that was killed before its first checkpoint. Nothing vouches for its receipt.
func trusted(rec *evidence.Record) bool { return len(rec.Listed()) > 0 }

// runsAgain leaves out a flaky gate, because running it until it passes proves nothing.
func runsAgain(r *receipt.Result) bool {
	return r.Verdict == gate.Blocked && !slices.ContainsFunc(r.Reasons, func(reason gate.Reason) bool { return reason.Code == gate.Flaky })
}

func (p *Plan) add(rec *evidence.Record, g gate.Gate) error {
	r := rec.Result
	g.Name = r.Gate // a trial has its own
	start := &record.Start{Run: r.FirstRun()}
	p.Gates = append(p.Gates, &g)
	p.Starts[g.Name] = start
	p.from[g.Name] = rec
	if !trusted(rec) {
		return nil
	}
	start.SHA = r.Inputs.SHA
	start.Earlier = r.FailedAttempts
	start.Preset = r.Agent
	start.Cost = r.Cost.Model
	start.Spent = r.AgentUsage
	if g.Patch != nil && r.Proved != nil {
		start.Tree = r.Proved.Tree
	}
	feedback, err := rec.ReadListed(receipt.FileFeedback, gate.MaxLog)
	if err != nil {
		return err
	}
	start.Feedback = string(feedback)
	work, err := rec.ReadListed(receipt.FileRecord, record.MaxWork)
	if err != nil || work == nil || g.Agent == nil {
		return err
	}
	if start.Work, err = record.DecodeWork(work); err != nil {
		return fmt.Errorf("cannot read %s: %w", receipt.FileRecord, err)
	}
	return nil
}

// Begin starts the evidence of a gate that runs again, in the place of its earlier one.
func (p *Plan) Begin(g *gate.Gate, r *receipt.Result) (*evidence.Folder, error) {
	from := p.from[g.Name]
	r.RunGates = from.Result.RunGates
	if !from.Unfinished() && !from.Result.Teardown.Confirmed {
		r.Warnings = append(r.Warnings, gate.Reasonf(gate.Leftover, "the teardown of run %s was not confirmed", from.Result.Run).
			WithHint("%s/%s says what may be left, and how to remove it", receipt.DirEarlier, receipt.FileText))
	}
	return evidence.Resume(from, carried(from, p.Starts[g.Name].Work), g, r, p.signer)
}

// carried lists the files that the new evidence needs of the earlier one.
func carried(from *evidence.Record, work *record.Work) (files []string) {
	wanted := []string{receipt.DirAttempts, receipt.FileFeedback}
	if work != nil {
		wanted = append(wanted, receipt.FileRecord, receipt.FilePatch, receipt.FileTrace, receipt.FileAgentFingerprint)
		for _, step := range work.Room.Steps {
			wanted = append(wanted, step.Log, step.Artifacts, receipt.DirReportsOf(step.Log))
		}
	}
	for name := range from.Listed() {
		if slices.ContainsFunc(wanted, func(path string) bool { return name == path || strings.HasPrefix(name, path+"/") }) {
			files = append(files, name)
		}
	}
	return files
}
