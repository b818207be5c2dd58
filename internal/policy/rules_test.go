package policy

import (
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

func diffOf(text string) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }
}

const diffHead = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n"

func TestRules(t *testing.T) {
	type (
		g = *gate.Gate
		f = *gate.Facts
	)
	writes := func(paths ...string) func(g, f) {
		return func(_ g, f f) { f.Patch.Paths, f.Patch.Written = paths, paths }
	}
	for _, tc := range []struct {
		name   string
		change func(g, f)
		code   gate.Code
		says   string
	}{
		{"clean", func(g, f) {}, "", ""},
		{"outside", writes("src/a", ".github/src/x"), gate.PathNotAllowed, `touches ".github/src/x", outside`},
		{"many outside", writes(strings.Split("abcdefghijkl", "")...), gate.PathNotAllowed, `"j" and 2 more`},
		{"hostile name", writes("a\n\x1b"), gate.PathNotAllowed, `"a\n\x1b"`},
		{"nothing allowed", func(g g, _ f) { g.Policy.AllowedPaths = []string{} }, gate.PathNotAllowed, "src/a"},
		{"no allowlist", func(g g, _ f) { g.Policy.AllowedPaths = nil }, "", ""},
		{"forbidden at any depth", func(g g, _ f) { g.Policy.ForbiddenPaths = []string{"a"} }, gate.PathForbidden, "src/a"},
		{"the gate's own file", func(g g, f f) { f.Protected, g.Policy.ForbiddenPaths = []string{"src/a"}, []string{"!src/a"} }, gate.PathForbidden, "gate itself"},
		{"no change", writes(), gate.NoChange, "changed nothing"},
		{"no change needed", func(g g, f f) { f.Patch.Paths, g.Policy.RequireChange = nil, false }, "", ""},
		{"no trace", func(_ g, f f) { f.Trace.Present = false }, gate.NoTrace, "no trace"},
		{"bad trace", func(_ g, f f) { f.Trace.Problem = "line 2" }, gate.NoTrace, "line 2"},
		{"no trace needed", func(g g, f f) { f.Trace.Problem, g.Policy.RequireTrace = "line 2", false }, "", ""},
		{"huge trace", func(g g, f f) { f.Trace.Problem, f.Trace.TooLarge, g.Policy.RequireTrace = "huge", true, false }, gate.NoTrace, "huge"},
		{"a patch has no trace", func(g g, f f) { g.Agent, g.Patch, f.Trace.Present = nil, &gate.Patch{}, false }, "", ""},
		{"identity", writes("src/.env.example", "src/.aws/config", "src/.env.prod"), gate.IdentityFile, `changes "src/.aws/config", "src/.env.prod",`},
		{"identity deleted", func(_ g, f f) { f.Patch.Paths = []string{"src/id_rsa"} }, "", ""},
		{"banned", func(_ g, f f) { f.Trace.Banned = []string{"step 2"} }, gate.BannedCommand, "step 2"},
		{"server", func(_ g, f f) { f.Listeners = []int{8080} }, gate.ServerLeft, "port 8080"},
		{"server allowed", func(g g, f f) { f.Listeners, g.Policy.AllowServers = []int{8080}, true }, "", ""},
		{"room path", func(_ g, f f) { f.Patch.Open = diffOf(diffHead + "+/home/agentgate-2/x\n") }, gate.SandboxPath, `"x" that holds /home/agentgate`},
		{"room path allowed", func(g g, f f) {
			f.Patch.Open, g.Policy.AllowSandboxPaths = diffOf(diffHead+"+/opt/agent-gate\n"), true
		}, "", ""},
		{"unreadable patch", func(_ g, f f) {
			f.Patch.Open = func() (io.ReadCloser, error) { return io.NopCloser(iotest.ErrReader(errors.New("gone"))), nil }
		}, gate.SandboxPath, "gone"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			g := &gate.Gate{Agent: &gate.Agent{}, Policy: gate.DefaultPolicy()}
			g.Policy.AllowedPaths = []string{"src"}
			f := &gate.Facts{Trace: gate.TraceFacts{Present: true}}
			writes("src/a")(g, f)
			tc.change(g, f)
			failed := slices.DeleteFunc(Rules(g, f), func(r receipt.Rule) bool { return r.Passed })
			if tc.code == "" && len(failed) > 0 || tc.code != "" && (len(failed) != 1 || failed[0].Code != tc.code || !strings.Contains(failed[0].Message, tc.says)) {
				t.Errorf("got %+v", failed)
			}
		})
	}
	if rules := Rules(&gate.Gate{Policy: gate.DefaultPolicy()}, &gate.Facts{}); len(rules) > 0 {
		t.Errorf("a cold gate has rules: %+v", rules)
	}
}

func TestOnlyAddedLinesHoldRoomPaths(t *testing.T) {
	for diff, want := range map[string]string{
		diffHead + "+cd /opt/agent-gate":                                             "x",
		diffHead + "+++ /opt/agent-gate/\r\n":                                        "x",
		diffHead + "+/opt/agent-gateway /opt/agent-gate/\n":                          "x",
		diffHead + "+ok\ndiff --git\n+++ \"b/\\303\\251\"\n@@ \n+/home/agentgate\n":  "é",
		diffHead + "-/opt/agent-gate\n /opt/agent-gate\n@@ -9 +9 @@ /opt/agent-gate": "",
		diffHead + "+/opt/agent-gateway\n+/opt/agent\n+-gate\n":                      "",
		diffHead + "+ok\ndiff --git\n+++ b/opt/agent-gate/x\n":                       "",
	} {
		if file, _, err := findRoomPath(strings.NewReader(diff)); file != want || err != nil {
			t.Errorf("%q: got %q, %v", diff, file, err)
		}
	}
}

func TestRoomPathsAnywhereInLongLines(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	for range 500 {
		sign, after := []string{"+", "-"}[rng.IntN(2)], []string{"", "/", "way"}[rng.IntN(3)]
		before := (1+rng.IntN(2))<<16 - rng.IntN(24)
		_, path, err := findRoomPath(strings.NewReader(diffHead + sign + strings.Repeat("+", before) + gate.RoomRoot + after + []string{"", "\n"}[rng.IntN(2)]))
		if want := sign == "+" && after != "way"; (path != "") != want || err != nil {
			t.Fatalf("%s, %d bytes before, %q after: got %q, %v", sign, before, after, path, err)
		}
	}
}

func TestAsserts(t *testing.T) {
	assert := func(ok bool, message string, err error) gate.Assert {
		return gate.Assert{Name: "a", Condition: "x < 1", Eval: func(*gate.Facts) (bool, string, error) { return ok, message, err }}
	}
	g := &gate.Gate{Asserts: []gate.Assert{assert(true, "", nil), assert(false, "too big", nil), assert(false, "", nil), assert(true, "", errors.New("no key")), {Name: "a"}}}
	rules := Asserts(g, &gate.Facts{})
	for i, says := range []string{"", "too big", "x < 1", "no key", "no condition"} {
		if r := rules[i]; r.Name != "assert.a" || r.Code != gate.AssertFailed || r.Passed != (i == 0) || !strings.Contains(r.Message, says) {
			t.Errorf("case %d: got %+v", i, r)
		}
	}
}
