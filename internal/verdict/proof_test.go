package verdict

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
)

// spoiler takes one piece of proof from a record, or ruins it.
type spoiler struct {
	what  string
	spoil func(*record.Record)
}

func TestNoRecordPassesWithoutEveryPieceOfItsProof(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 9))
	tried := 0
	for n := range 60 {
		g := randomGate(rng)
		h := randomHistory(rng, g)
		whole := h.passing(t, g)
		if v := Judge(g, reread(t, whole), sampleEvidence); v.Verdict != gate.Pass {
			t.Fatalf("gate %d does not pass with all its proof: %+v", n, v.Reasons)
		}
		for _, s := range spoilers(g, whole) {
			rec := h.passing(t, g)
			s.spoil(rec)
			tried++
			if v := Judge(g, rec, sampleEvidence); v.Verdict == gate.Pass || len(v.Reasons) == 0 || len(v.Proof) > 0 {
				t.Errorf("gate %d is %s, with the proof %v, although %s", n, v.Verdict, v.Proof, s.what)
			}
		}
	}
	t.Logf("%d spoiled records", tried)
}

func TestAnEmptyRecordIsBlocked(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 20 {
		if v := Judge(randomGate(rng), &record.Record{}, sampleEvidence); v.Verdict != gate.Blocked || codes(v.Reasons) != "unfinished" {
			t.Fatalf("got %+v", v)
		}
	}
}

func spoilers(g *gate.Gate, whole *record.Record) []spoiler {
	list := []spoiler{
		{"the commit is unknown", func(r *record.Record) { r.Source = nil }},
		{"the connections are unknown", func(r *record.Record) { r.Network = nil }},
		{"there was an error", func(r *record.Record) { r.Errors = []gate.Reason{{Code: gate.BadHost}} }},
		{"there was an error with no code", func(r *record.Record) { r.Errors = []gate.Reason{{}} }},
		{"the wall clock ran out", func(r *record.Record) { r.Errors = []gate.Reason{{Code: gate.WallClock}} }},
	}
	if whole.Patch != nil {
		list = append(list,
			spoiler{"the patch is unknown", func(r *record.Record) { r.Patch = nil }},
			spoiler{"the patch was not saved", func(r *record.Record) { r.Patch.Saved = false }},
			spoiler{"the patch holds a secret", func(r *record.Record) { r.Patch.Withheld = true }},
			spoiler{"the patch lacks a change", func(r *record.Record) { r.Patch.Unportable = []string{"sub"} }},
			spoiler{"another patch was proved", func(r *record.Record) { r.Patch.Paths = []string{"other"} }})
	}
	if whole.Agent != nil {
		list = append(list,
			spoiler{"nothing is known of the agent", func(r *record.Record) { r.Agent = nil }},
			spoiler{"there is no trace", func(r *record.Record) { r.Agent.Trace = gate.TraceFacts{} }},
			spoiler{"the agent ran a banned command", func(r *record.Record) { r.Agent.Trace.Banned = []string{"ssh-add"} }},
			spoiler{"the agent left a server", func(r *record.Record) { r.Agent.Listeners = []int{80} }})
		list = append(list, historySpoilers(g, whole)...)
	}
	for i, room := range whole.Rooms {
		add := func(what string, spoil func(*record.Room)) {
			list = append(list, spoiler{fmt.Sprintf("in room %q %s", room.ID, what), func(r *record.Record) { spoil(r.Rooms[i]) }})
		}
		list = append(list, spoiler{"it lacks the room " + room.ID, func(r *record.Record) { r.Rooms = slices.Delete(r.Rooms, i, i+1) }})
		add("the end was not seen", func(r *record.Room) { r.Closed = false })
		if len(room.Applied) > 0 {
			add("no patch was applied", func(r *record.Room) { r.Applied = nil })
		}
		if room.Fingerprint != nil && plan.NeedsFingerprint(g) {
			add("no fingerprint was taken", func(r *record.Room) { r.Fingerprint = nil })
		}
		for name := range room.Canaries {
			add("a canary is unknown", func(r *record.Room) { delete(r.Canaries, name) })
			add("another canary was planted", func(r *record.Room) { r.Canaries[name] = record.Canary{Mark: "other"} })
		}
		for n, step := range room.Steps {
			name := fmt.Sprintf("%s %s ", step.Kind, step.Name)
			add(name+"is missing", func(r *record.Room) { r.Steps = slices.Delete(r.Steps, n, n+1) })
			for what, spoil := range stepSpoilers(g, step) {
				add(name+what, func(r *record.Room) { spoil(&r.Steps[n]) })
			}
		}
	}
	return list
}

// historySpoilers cover attempts, an agent that need not finish, and resuming.
func historySpoilers(g *gate.Gate, whole *record.Record) (list []spoiler) {
	add := func(what string, spoil func(*record.Record)) { list = append(list, spoiler{what, spoil}) }
	stops := []gate.Code{gate.BannedCommand, gate.BadModel, gate.NoTrace, ""}
	if !g.Agent.MayStopEarly() {
		stops = append(stops, gate.StepLimit, gate.TokenLimit, gate.CostLimit)
	}
	for _, code := range stops {
		add("the agent was stopped for "+string(code), func(r *record.Record) { r.Agent.Stops = append(r.Agent.Stops, gate.Reason{Code: code}) })
	}
	if len(whole.Agent.Stops) > 0 {
		add("the end of the trace was not read", func(r *record.Record) { r.Agent.Trace.Cut = true })
		add("nothing says why the agent was stopped", func(r *record.Record) { r.Agent.Stops = nil })
	}
	add("no attempt was left", func(r *record.Record) {
		r.Earlier = slices.Repeat([]receipt.FailedAttempt{failedFor(gate.CheckFailed)}, g.Attempts)
	})
	for _, code := range []gate.Code{gate.TestsTampered, gate.BannedCommand, gate.IdentityFile, gate.SecretInPatch, gate.CostLimit, gate.Flaky} {
		add("an earlier attempt ended with "+string(code), func(r *record.Record) { r.Earlier = []receipt.FailedAttempt{failedFor(code)} })
	}
	if whole.Kept != nil {
		add("the agent worked on another commit", func(r *record.Record) { r.Source.SHA = "other" })
		add("the agent made another patch", func(r *record.Record) { r.Patch.Tree = "other" })
		add("a change that the patch lacks was forgotten", func(r *record.Record) { r.Kept.Unportable = []string{"sub"} })
		add("a host that the agent reached was forgotten", func(r *record.Record) { r.Network.Allowed = nil })
		add("a host that it was denied was forgotten", func(r *record.Record) { r.Network.Denied = nil })
		add("nothing ran again", func(r *record.Record) { r.Rooms = r.Rooms[:1] })
	}
	return list
}

func stepSpoilers(g *gate.Gate, step record.Step) map[string]func(*record.Step) {
	spoil := map[string]func(*record.Step){
		"did not finish":   func(s *record.Step) { s.Finished = false },
		"has another name": func(s *record.Step) { s.Name, s.Kind = "other", gate.KindSetup },
	}
	if step.Kind == gate.KindAgent && g.Agent.MayStopEarly() {
		if step.Stopped {
			delete(spoil, "did not finish")
		} else {
			spoil["was not found"] = func(s *record.Step) { s.ExitCode = 127 }
		}
		spoil["has no exit code"] = func(s *record.Step) { s.ExitCode = -1 }
		spoil["filled the disk"] = func(s *record.Step) { s.DiskFull = true }
		spoil["passed a limit"] = func(s *record.Step) { s.PassedLimit = gate.Memory }
		return spoil
	}
	if step.Kind == gate.KindSetup && !step.Cached {
		spoil["came from a cache that it may not use"] = func(s *record.Step) {
			s.Cached = true
			s.CacheCommit = "c0ffee"
			s.Cache = &record.CacheUse{Copied: true}
		}
	}
	if step.Cache != nil {
		spoil["was not copied into the room"] = func(s *record.Step) { s.Cache.Copied = false }
	}
	if step.Cache != nil && step.Cache.Patched {
		spoil["did not see the patched key files"] = func(s *record.Step) { s.Cache.Patched = false }
	}
	if step.Cached {
		spoil["is only said to be cached"] = func(s *record.Step) { s.Cache = nil }
		spoil["is cached from no commit"] = func(s *record.Step) { s.CacheCommit = "" }
	}
	var c gate.Check
	if i := slices.IndexFunc(g.Checks, func(c gate.Check) bool { return c.Name == step.Name }); i >= 0 {
		c = g.Checks[i]
	}
	// A plain check may be red without a report, as when it does not compile.
	if step.Report != nil && (step.Kind != gate.KindRed || c.Tests != nil) {
		spoil["has no report"] = func(s *record.Step) { s.Report = nil }
	}
	if step.Report != nil {
		spoil["has half a report"] = func(s *record.Step) { s.Report, s.ReportProblem = nil, "cut off" }
	}
	if step.Kind == gate.KindCanary {
		spoil["passed"] = func(s *record.Step) { s.Report.Tests[0].Failed = false }
		spoil["failed in another way"] = func(s *record.Step) { s.Report.Tests[0].Message = "no" }
		return spoil
	}
	spoil["timed out"] = func(s *record.Step) { s.TimedOut = true }
	spoil["was killed"] = func(s *record.Step) { s.ExitCode = exitKilled }
	spoil["was stopped"] = func(s *record.Step) { s.Stopped = true }
	spoil["was not found"] = func(s *record.Step) { s.ExitCode = 127 }
	spoil["has no exit code"] = func(s *record.Step) { s.ExitCode = -1 }
	switch {
	case step.Kind == gate.KindRed || step.Kind == gate.KindBefore:
		spoil["ran out of memory"] = func(s *record.Step) { s.OutOfMemory = true }
		spoil["filled the disk"] = func(s *record.Step) { s.DiskFull = true }
		if step.Kind == gate.KindRed || c.RedBefore && len(c.RedWith) == 0 {
			spoil["was green"] = func(s *record.Step) { s.ExitCode, s.Report = 0, results("bug", "old", "oldH") }
			spoil["ran no test"] = func(s *record.Step) { s.Report = results() }
		}
		return spoil
	case step.Report != nil:
		spoil["has a failure"] = func(s *record.Step) { s.Report.Tests[1].Failed = true }
		spoil["has a failure outside its tests"] = func(s *record.Step) { s.Report.Faulty = true }
	}
	spoil["exited 1"] = func(s *record.Step) { s.ExitCode = 1 }
	if step.Kind == gate.KindCheck && step.Report != nil {
		spoil["ran no test"] = func(s *record.Step) { s.Report = results() }
		if c.RedBefore || c.Tests != nil && !g.Cold() {
			spoil["lost a test"] = func(s *record.Step) { s.Report.Tests = s.Report.Tests[1:] }
			spoil["skipped a test"] = func(s *record.Step) { s.Report.Tests[1].Skipped = true }
		}
		if c.Tests != nil && !g.Cold() {
			spoil["rewrote a test"] = func(s *record.Step) { s.Changed = []string{"tests/data"} }
			spoil["rewrote a test and put it back"] = func(s *record.Step) { s.Touched = []string{"tests/a"} }
		}
	}
	return spoil
}
