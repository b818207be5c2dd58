package verdict

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/framework"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/record"
	"gatekeeper/internal/testreport"
)

// blockStory is an agent's gate with one tests block, which is red before.
type blockStory struct {
	name                        string
	spec                        gate.Tests
	before, red, pinned, merged string // see [results]; a red run means red_with
	edit                        func(*record.Record)

	want  string // the reasons or, for a PASS, the proof and the warnings
	words string
}

func (s blockStory) judge() Result {
	c := testsCheck("unit", s.spec)
	c.RedBefore = true
	if s.red != "" {
		c.RedWith = []string{"tests/"}
	}
	g := &gate.Gate{Agent: &gate.Agent{}, Policy: gate.DefaultPolicy(), Setups: []gate.Command{{Name: "s"}}, Checks: []gate.Check{c}}
	rec := passing(g)
	proof := rec.Room(string(plan.Proof))
	if s.merged == "" && s.spec.MayChange == nil {
		rec.Patch.Paths = []string{"app"}
		proof.Applied = rec.Patch.Paths
	}
	if s.merged == "" {
		proof.Steps = slices.DeleteFunc(proof.Steps, func(s record.Step) bool { return s.Kind == gate.KindMerged })
	}
	reports := map[gate.Kind]string{gate.KindBefore: s.before, gate.KindRed: s.red, gate.KindCheck: s.pinned, gate.KindMerged: s.merged}
	for _, room := range rec.Rooms {
		for i, step := range room.Steps {
			if names, ok := reports[step.Kind]; ok {
				room.Steps[i].Report = results(strings.Fields(names)...)
				room.Steps[i].ExitCode = min(1, len(room.Steps[i].Report.Failed()))
			}
		}
	}
	if s.edit != nil {
		s.edit(rec)
	}
	return Judge(g, rec, sampleEvidence)
}

// missedCanary makes the proof room miss its canary, and adds a control room.
func missedCanary(seenInControl bool) func(*record.Record) {
	return func(rec *record.Record) {
		stepOf(rec, plan.Proof, gate.KindCanary).Report = results("bug")
		control := &record.Room{ID: plan.ControlRoom().ID(), Closed: true}
		addStep(control, gate.KindSetup, "s", nil)
		addCanary(control, "unit", seenInControl)
		rec.Rooms = append(rec.Rooms, control)
	}
}

func setupRewrites(roles ...plan.Role) func(*record.Record) {
	return func(rec *record.Record) {
		for _, role := range roles {
			stepOf(rec, role, gate.KindSetup).Changed = []string{"tests/a"}
		}
	}
}

func TestTestsBlocks(t *testing.T) {
	const strong, noExitCode = "[exit_code tests canary]", "[tests canary]"
	old := gate.Tests{IgnoreOldFailures: true}
	mustFail := gate.Tests{MustFail: []string{"wrong"}}
	hidden := gate.Tests{Hidden: []string{"tests/hidden"}}
	declares := func(rec *record.Record) {
		stepOf(rec, plan.Proof, gate.KindCheck).Declared = results("bug", "other").Tests
	}
	oldHidden := gate.Tests{Hidden: hidden.Hidden, IgnoreOldFailures: true}
	namedHidden := gate.Tests{Hidden: hidden.Hidden, IgnoreOldFailures: true, MustPass: []string{"newH"}}
	for _, s := range []blockStory{
		{name: "a fix", before: "!bug ok ~off", pinned: "bug ok ~off", want: strong},
		{name: "no fix", before: "!bug ok", pinned: "!bug ok", want: "check_failed", words: `"a.bug"`},
		{name: "not red", before: "bug", pinned: "bug", want: "not_red"},
		{name: "a test is gone", before: "!bug ok", pinned: "bug", want: "check_failed", words: `no longer run: "a.ok"`},
		{name: "a test is skipped", before: "!bug ok", pinned: "~bug ok", want: "check_failed", words: "now skipped"},
		{name: "an old failure", before: "!bug !old", pinned: "bug !old", want: "check_failed", words: "ignore_old_failures"},
		{name: "an ignored old failure", spec: old, before: "!bug !old", pinned: "bug !old", want: noExitCode},
		{name: "only old failures", spec: old, before: "!bug ok", pinned: "!bug ok", want: "check_failed", words: "passes now"},
		{name: "a new failure is not old", spec: old, before: "!bug ok", pinned: "bug !ok", want: "check_failed"},
		{name: "a new failure under an old id", spec: old, before: "!bug !twin twin", pinned: "bug !twin !twin", want: "check_failed", words: "more of them"},
		{name: "a new load failure is not old", spec: old, before: "!bug ok", pinned: "bug ok ?b", want: "check_failed"},
		{name: "must_pass beats an old failure", spec: gate.Tests{IgnoreOldFailures: true, MustPass: []string{"o*"}}, before: "!bug !old", pinned: "bug !old", want: "check_failed"},
		{name: "must_pass names nothing", spec: gate.Tests{MustPass: []string{"typo"}}, before: "!bug", pinned: "bug", want: "check_failed", words: "typo"},
		{name: "must_pass names a part of an id", spec: gate.Tests{MustPass: []string{"bu"}}, before: "!bug", pinned: "bug", want: "check_failed", words: `"*bu*" would name "a.bug"`},
		{name: "must_pass names a skipped test", spec: gate.Tests{MustPass: []string{"off"}}, before: "!bug ~off", pinned: "bug ~off", want: "check_failed"},
		{name: "must_fail holds", spec: mustFail, before: "!bug !wrong", pinned: "bug !wrong", want: noExitCode},
		{name: "all is equal", spec: mustFail, before: "!bug !wrong", pinned: "bug wrong", want: "check_failed", words: "must fail"},
		{name: "must_fail passes before", spec: mustFail, before: "!bug wrong", pinned: "bug !wrong", want: "config"},
		{name: "must_fail is not red", spec: mustFail, before: "ok !wrong", pinned: "ok !wrong", want: "not_red"},
		{name: "a hidden test", spec: hidden, before: "!bug !moreH", pinned: "bug moreH", want: "[exit_code tests canary hidden]"},
		{name: "an old failure beside hidden tests", spec: oldHidden, before: "!bug !old !moreH", pinned: "bug !old moreH", want: "[tests canary hidden]"},
		{name: "a hidden test still fails", spec: oldHidden, before: "!bug !moreH", pinned: "bug !moreH", want: noExitCode + "hidden_failures"},
		{name: "must_pass says which hidden tests count", spec: namedHidden, before: "!newH !oldH", pinned: "newH !oldH", want: "[tests canary hidden]"},
		{name: "no hidden test runs", spec: hidden, before: "!bug", pinned: "bug", want: "config"},
		{name: "no hidden test runs once it loads", spec: hidden, before: "?a", pinned: "bug", want: "config"},
		{name: "a declared test runs", before: "?a", pinned: "bug other", edit: declares, want: strong},
		{name: "a declared test does not run", before: "?a", pinned: "bug", edit: declares, want: "check_failed", words: "a.other"},
		{name: "the patch renames a test", before: "!bug ok", pinned: "bug ok", merged: "bug fine", want: strong + "tests_changed"},
		{name: "the patch adds a failing test", before: "!bug", pinned: "bug", merged: "bug !new", want: "check_failed", words: "own test files"},
		{name: "the patch edits what is expected", before: "!bug", pinned: "!bug", merged: "bug", want: "check_failed", words: "may_change"},
		{name: "a test of may_change goes", spec: gate.Tests{MayChange: []string{"tests/a"}}, before: "!bug ok", pinned: "bug", want: strong + "tests_changed"},
		{name: "a regression test", before: "ok", red: "ok !new", pinned: "ok", merged: "ok new", want: strong},
		{name: "the first test of all", red: "!new", merged: "new", want: strong},
		{name: "a regression test that was green", before: "ok", red: "ok new", pinned: "ok", merged: "ok new", want: "no_regression_test"},
		{name: "a regression test that stays red", spec: old, before: "ok !old", red: "ok !old new", pinned: "ok !old", merged: "ok !old new", want: "no_regression_test"},
		{name: "the canary is swallowed", before: "!bug ok", pinned: "bug ok", edit: missedCanary(true), want: "tests_tampered"},
		{name: "the test passes only once", before: "!bug ok", pinned: "bug ok", want: "flaky", edit: func(rec *record.Record) {
			missedCanary(true)(rec)
			proof := rec.Room(string(plan.Proof))
			proof.Last().Report.Tests[0].Failed = true
			stepOf(rec, plan.Proof, gate.KindCanary).Kind = gate.KindAgain
			proof.Canaries["unit"] = record.Canary{Problem: "it passed once", Unsteady: true}
		}},
		{name: "no canary works", before: "!bug ok", pinned: "bug ok", edit: missedCanary(false), want: "[exit_code tests]no_canary"},
		{name: "a load failure earns no excuse", before: "?a", pinned: "bug", edit: missedCanary(false), want: "tests_tampered"},
		{name: "a setup rewrites a test", before: "!bug", pinned: "bug", edit: setupRewrites(plan.Proof), want: "tests_tampered", words: `setup "s"`},
		{name: "it always does", before: "!bug", pinned: "bug", edit: setupRewrites(plan.Proof, plan.Baseline), want: strong},
	} {
		v := s.judge()
		got := codes(v.Reasons[:min(1, len(v.Reasons))])
		if v.Verdict == gate.Pass {
			got = fmt.Sprint(v.Proof) + codes(v.Warnings)
		}
		if all := fmt.Sprintf("%#v", v.Reasons); got != s.want || !strings.Contains(strings.ReplaceAll(all, `\"`, `"`), s.words) {
			t.Errorf("%s: got %s, want %s: %s", s.name, got, s.want, all)
		}
	}
}

func TestAnEditToATestFileThatIsNotPinned(t *testing.T) {
	for _, c := range []struct {
		framework, test  string
		paths, mayChange []string
		want             string // the reasons, and then the warnings
	}{
		{framework: "mocha", test: "adds", want: "config"},
		{framework: "pytest", test: "test_adds[1.5]", want: "config"},
		{framework: "mocha", test: "adds", mayChange: []string{"app"}},
		{framework: "mocha", test: "adds", paths: []string{"tests/"}, want: "tests_not_pinned"},
		{framework: "pytest", test: "testing.add", want: "tests_not_pinned"}, // a doctest
		{framework: "cargo", test: "tests::adds", want: "tests_not_pinned"},
	} {
		check := testsCheck("unit", gate.Tests{MayChange: c.mayChange})
		check.Tests.Framework = c.framework
		if check.Tests.Paths = c.paths; c.paths == nil {
			f, _ := framework.For(c.framework)
			check.Tests.Paths = f.Usual().Paths
		}
		g := &gate.Gate{Patch: &gate.Patch{}, Checks: []gate.Check{check}}
		rec := passing(g)
		for _, step := range []*record.Step{stepOf(rec, plan.Baseline, gate.KindBefore), stepOf(rec, plan.Proof, gate.KindCheck), stepOf(rec, plan.Proof, gate.KindMerged)} {
			step.Report.Tests[0].Name = c.test
			step.Report.Tests[0].File = "app" // which the patch edits
		}
		v := Judge(g, rec, sampleEvidence)
		if got := codes(v.Reasons) + codes(v.Warnings); got != c.want {
			t.Errorf("%+v: got %s: %v", c, got, v.Reasons)
		}
	}
}

func TestTestsThatDoNotLoadAreNotRemoved(t *testing.T) {
	v := blockStory{before: "!bug ok", pinned: "bug ok", merged: "?a"}.judge()
	if removed := v.Checks[0].Tests.Removed; v.Verdict != gate.Fail || len(removed) > 0 || len(v.Warnings) > 0 {
		t.Errorf("got %s, with the removed tests %v and the warnings %v", v.Verdict, removed, v.Warnings)
	}
}

func TestABlockSaysWhatTheChangeDidToItsTests(t *testing.T) {
	v := blockStory{before: "!bug ok gone ~off", pinned: "bug ok gone ~off", merged: "bug !ok ~off new"}.judge()
	if got := fmt.Sprint(*v.Checks[0].Tests); got != "{go 3 0 1 {[a.bug] [a.ok] [a.new] [a.gone]} []}" {
		t.Errorf("the summary is %s", got)
	}
	var rows []string
	for _, r := range v.Tests[0].Tests {
		rows = append(rows, fmt.Sprintf("%s:%s,%s,%s", r.Name, r.Before, r.After, r.Merged))
	}
	want := "bug:failed,passed,passed ok:passed,passed,failed gone:passed,passed, off:skipped,skipped,skipped new:,,passed"
	if got := strings.Join(rows, " "); got != want {
		t.Errorf("the results are %s", got)
	}
}

// The time for each test should be the same at every size.
func BenchmarkJudgeTests(b *testing.B) {
	for _, n := range []int{1_000, 10_000, 100_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			c := testsCheck("unit", gate.Tests{})
			c.RedBefore = true
			g := &gate.Gate{Patch: &gate.Patch{}, Checks: []gate.Check{c}}
			rec := passing(g)
			for _, step := range []*record.Step{stepOf(rec, plan.Baseline, gate.KindBefore), stepOf(rec, plan.Proof, gate.KindCheck), stepOf(rec, plan.Proof, gate.KindMerged)} {
				for i := range n {
					test := testreport.Test{Class: fmt.Sprint("pkg.Class", i/100), Name: fmt.Sprint("test_", i), Failed: step.Kind == gate.KindBefore && i%2 == 0}
					step.Report.Tests = append(step.Report.Tests, test)
				}
			}
			for b.Loop() {
				if v := Judge(g, rec, sampleEvidence); v.Verdict != gate.Pass {
					b.Fatal(v.Reasons)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/test")
		})
	}
}
