//go:build linux

package e2e

import (
	"testing"

	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

func TestAModuleWithHiddenTestsIsHiddenAndFormatted(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{
		"code": "", "m/tests.diff": "--- /dev/null\n+++ b/tests/new\n@@ -0,0 +1 @@\n+hidden\n",
		"gate.hcl": "module \"m\" {\n  source = \"./m\"\n}\n",
		"m/gate.hcl": `gate "g" {
			task = "t"
			limits { wall_clock = "2m" }
			agent { run = "true" }
			tests "t" {
				framework    = "pytest"
				hidden_patch = file("tests.diff")
			}
			policy { allowed_paths = ["**"] }
		}`,
	})
	if files := p.run("shell", "--gate", "m.*", "--room", "work", "--", "git", "ls-files").exits(0).Stdout.String(); files != "code\n" {
		t.Errorf("the agent's room has %q", files)
	}
	p.run("fmt", "--check").exits(receipt.ExitFail).says("m/gate.hcl")
	p.run("fmt").exits(0)
	p.run("fmt", "--check", "m").exits(0)
}
