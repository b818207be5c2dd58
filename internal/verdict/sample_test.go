package verdict

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/testreport"
)

const canaryMark = "mark-7f3a"

var sampleEvidence = fstest.MapFS{receipt.FilePatch: {}}

// results makes a report. A name that starts with "!" fails, one with "~" is
// skipped, and one with "?" is a file that does not load. A name that ends in
// "H" is in the hidden file.
func results(names ...string) *testreport.Report {
	r := &testreport.Report{}
	for _, name := range names {
		test := testreport.Test{Class: "a", File: "tests/a", Name: strings.TrimLeft(name, "!~?")}
		test.Failed = name[0] == '!' || name[0] == '?'
		test.Skipped = name[0] == '~'
		test.LoadFailure = name[0] == '?'
		if strings.HasSuffix(name, "H") {
			test.File = "tests/hidden"
		}
		r.Tests = append(r.Tests, test)
	}
	return r
}

func testsCheck(name string, spec gate.Tests) gate.Check {
	spec.Framework = "go"
	spec.Paths = []string{"tests/"}
	return gate.Check{Command: gate.Command{Name: name}, Tests: &spec}
}

// randomGate draws a gate from all that the judge must know.
func randomGate(rng *rand.Rand) *gate.Gate {
	often := func() bool { return rng.IntN(2) == 0 }
	g := &gate.Gate{Policy: gate.DefaultPolicy()}
	switch rng.IntN(3) {
	case 0:
		g.Agent = &gate.Agent{MustFinish: new(often())}
		g.Attempts = 1 + rng.IntN(3)
	case 1:
		g.Patch = &gate.Patch{}
	}
	for i := range rng.IntN(3) {
		setup := gate.Command{Name: fmt.Sprint("s", i)}
		if often() {
			setup.Cache = &gate.Cache{Key: []string{[]string{"lock", "app", "tests/"}[rng.IntN(3)]}}
		}
		g.Setups = append(g.Setups, setup)
	}
	for i := range 1 + rng.IntN(3) {
		c := gate.Check{Command: gate.Command{Name: fmt.Sprint("c", i)}}
		if often() {
			c = testsCheck(c.Name, gate.Tests{})
			if often() {
				c.Tests.Hidden = []string{"tests/hidden"}
			}
		} else if often() {
			c.JUnit = "r.xml"
		}
		c.Repeat = 1 + rng.IntN(2)
		if c.RedBefore = !g.Cold() && often(); c.RedBefore && often() {
			c.RedWith = []string{"tests/"}
		}
		g.Checks = append(g.Checks, c)
	}
	if often() {
		g.Asserts = []gate.Assert{{Name: "a", Eval: func(*gate.Facts) (bool, string, error) { return true, "", nil }}}
	}
	return g
}

// passing returns the record of a run in which all went as the gate wants. Its
// patch fixes app and edits the tests.
func passing(g *gate.Gate) *record.Record {
	rec := &record.Record{Source: &record.Source{Hidden: map[string]record.Hidden{}}, Network: &record.Network{}}
	if !g.Cold() {
		rec.Patch = &record.Patch{PatchSummary: gate.PatchSummary{Paths: []string{"app", "tests/a"}}, Saved: true}
	}
	for _, planned := range plan.Rooms(g, false) {
		room := &record.Room{ID: planned.ID(), Closed: true, Canaries: map[string]record.Canary{}}
		rec.Rooms = append(rec.Rooms, room)
		for _, setup := range g.Setups {
			addStep(room, gate.KindSetup, setup.Name, nil)
		}
		for _, c := range planned.Checks {
			if c.Tests != nil && c.Tests.HasHidden() {
				rec.Source.Hidden[c.Name] = record.Hidden{Files: []string{"tests/hidden"}}
			}
			addPassingRuns(g, planned.Role, room, c)
		}
		switch {
		case planned.Role == plan.Work:
			addStep(room, gate.KindAgent, "agent", nil)
			rec.Agent = &record.Agent{Trace: gate.TraceFacts{Present: true}}
		case planned.Role == plan.Proof:
			room.Applied = rec.Changed()
			room.Fingerprint = map[string]string{"arch": "amd64"}
		case len(planned.With) > 0:
			room.Applied = []string{"tests/a"}
		}
		useCaches(g, room)
	}
	return rec
}

func addPassingRuns(g *gate.Gate, role plan.Role, room *record.Room, c gate.Check) {
	run := func(kind gate.Kind, tests ...string) {
		addStep(room, kind, c.Name, results(tests...))
		if c.Tests == nil && c.JUnit == "" {
			room.Steps[len(room.Steps)-1].Report = nil
		}
	}
	for range plan.Repeats(c) {
		switch role {
		case plan.Baseline:
			run(gate.KindBefore, "!bug", "old", "oldH")
		case plan.Proof:
			run(gate.KindCheck, "bug", "old", "oldH")
		default:
			run(gate.KindRed, "!bug", "old", "oldH")
		}
	}
	if role == plan.Proof && c.Tests != nil && !g.Cold() {
		for range plan.Repeats(c) {
			run(gate.KindMerged, "bug", "old", "oldH", "new")
		}
		addCanary(room, c.Name, true)
	}
}

// addStep records a step whose exit code fits its report.
func addStep(room *record.Room, kind gate.Kind, name string, report *testreport.Report) {
	step := record.Step{Step: receipt.Step{Kind: kind, Name: name, Log: string(kind) + "-" + name}, Finished: true, Report: report}
	if reportsFailure(report) {
		step.ExitCode = 1
	}
	room.Steps = append(room.Steps, step)
}

func addCanary(room *record.Room, name string, reported bool) {
	report := results("bug")
	if reported {
		report = results("!bug")
		report.Tests[0].Message = "error: " + canaryMark
	}
	addStep(room, gate.KindCanary, name, report)
	room.Canaries = map[string]record.Canary{name: {Mark: canaryMark, File: "tests/a"}}
	for _, s := range room.Steps {
		if s.Kind == gate.KindCanary {
			room.Canaries[s.Name] = room.Canaries[name]
		}
	}
}

// reread writes a record down and reads it back.
func reread(t *testing.T, rec *record.Record) *record.Record {
	t.Helper()
	var copied record.Record
	data, err := json.Marshal(rec)
	if err == nil {
		err = json.Unmarshal(data, &copied)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &copied
}

// stepOf returns the last step of this kind in the room with this role.
func stepOf(rec *record.Record, role plan.Role, kind gate.Kind) *record.Step {
	for _, room := range rec.Rooms {
		for i, s := range slices.Backward(room.Steps) {
			if s.Kind == kind && strings.HasPrefix(room.ID, string(role)) {
				return &room.Steps[i]
			}
		}
	}
	panic(fmt.Sprint("there is no step ", role, kind))
}

// endAt cuts a record off after a step, as a run that went no further would.
func endAt(rec *record.Record, step *record.Step) {
	for i, room := range rec.Rooms {
		for n := range room.Steps {
			if &room.Steps[n] != step {
				continue
			}
			room.Steps = room.Steps[:n+1]
			rec.Rooms = rec.Rooms[:i+1]
			if rec.Agent != nil && rec.Room(string(plan.Work)).Last().Kind != gate.KindAgent {
				rec.Agent = nil
				rec.Patch = nil
			}
			return
		}
	}
}

func codes(reasons []gate.Reason) string {
	var list []string
	for _, r := range reasons {
		list = append(list, string(r.Code))
	}
	return strings.Join(list, " ")
}

// useCaches gives the room a copy of each cache that its patch leaves alone.
func useCaches(g *gate.Gate, room *record.Room) {
	patched := false
	for i, setup := range g.Setups {
		if setup.Cache == nil {
			continue
		}
		patched = patched || slices.ContainsFunc(room.Applied, func(path string) bool { return strings.HasPrefix(path, setup.Cache.Key[0]) })
		step := &room.Steps[i]
		step.Cache = &record.CacheUse{Patched: patched, Copied: true}
		if step.Cached = !patched; step.Cached {
			step.CacheCommit = "c0ffee"
		}
	}
}

// workOf returns what a run with this record leaves for a later one.
func workOf(rec *record.Record) *record.Work {
	return &record.Work{
		SHA: "c0ffee", Tree: "7ee", Room: rec.Room(string(plan.Work)), Agent: rec.Agent,
		Network: record.Network{Allowed: []string{"near"}, Denied: []string{"far"}},
	}
}

// history is how a run came to its last attempt.
type history struct {
	failures int
	stopped  bool // the agent ran out of steps
	resumed  bool // its work was written down, and another run went on from it
}

func randomHistory(rng *rand.Rand, g *gate.Gate) history {
	if g.Agent == nil {
		return history{}
	}
	return history{failures: rng.IntN(g.Attempts), stopped: g.Agent.MayStopEarly() && rng.IntN(2) == 0, resumed: rng.IntN(2) == 0}
}

// passing is the function of that name, for a run with this history.
func (h history) passing(t *testing.T, g *gate.Gate) *record.Record {
	rec := passing(g)
	rec.Earlier = slices.Repeat([]receipt.FailedAttempt{failedFor(gate.CheckFailed)}, h.failures)
	if h.stopped {
		step := stepOf(rec, plan.Work, gate.KindAgent)
		step.Finished = false
		step.Stopped = true
		step.ExitCode = exitKilled
		rec.Agent.Stops = failedFor(gate.StepLimit).Reasons
	}
	if !h.resumed {
		return rec
	}
	data, _ := workOf(rec).Encode(strings.Clone)
	work, err := record.DecodeWork(data)
	if err != nil {
		t.Fatal(err)
	}
	resumed := (&record.Start{Earlier: rec.Earlier, Work: work}).Resume(false)
	resumed.Rooms = append(resumed.Rooms, keep(rec.Rooms, func(r *record.Room) bool { return r.ID != work.Room.ID })...)
	resumed.Source = &record.Source{SHA: work.SHA, Hidden: rec.Source.Hidden}
	resumed.Patch = rec.Patch
	resumed.Patch.Tree = work.Tree
	resumed.Network = new(work.Network)
	return resumed
}
