package view_test

import (
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/view"
)

func TestAPlanShowsATestsBlockButNotItsHiddenPatch(t *testing.T) {
	tests := &gate.Tests{Framework: "go", Paths: []string{"*_test.go"}, MustPass: []string{"TestA"}, HiddenPatch: "+++ answer"}
	g := &gate.Gate{
		Agent:  &gate.Agent{Run: "fix"},
		Source: gate.Source{CommitPatch: true},
		Checks: []gate.Check{{Command: gate.Command{Name: "unit", Run: "go test"}, Tests: tests}},
	}
	var out strings.Builder
	view.Plans(&out, []plan.Preview{{Gate: g}}, false)
	for _, want := range []string{
		"a commit that holds the patch", "unit: go", "pinned: *_test.go", "must pass: TestA", "hidden patch: 10 bytes",
		"base  before unit: go test", "work  agent: fix", "proof check unit: go test",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("it lacks %q:\n%s", want, &out)
		}
	}
	if strings.Contains(out.String(), "answer") {
		t.Errorf("it shows the hidden patch:\n%s", &out)
	}
}
