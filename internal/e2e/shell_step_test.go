//go:build linux

package e2e

import (
	"regexp"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

func TestAShellStartsAsTheBrokenStepDid(t *testing.T) {
	t.Parallel()
	// The red run passes, so its room is the one to look at. A setup has the same name.
	p := story{
		files:  testkit.Files{"web/page": "old\n"},
		change: testkit.Files{"app.txt": "fixed\n", "web/test": "new\n"},
		more:   hclCommand("setup", "unit", "true", `env = { MODE = "setup" }`),
		checks: hclCheck("true", `dir = "web"`, `env = { MODE = "check" }`, `red_with = ["web/test"]`),
	}.project(t)
	r := p.apply()
	r.ends(gate.NotRed)
	look := []string{"--", "bash", "-c", `echo "$PWD <$MODE>" $(cat ../app.txt test 2>/dev/null).`}
	printed := strings.Fields(regexp.MustCompile(`gatekeeper shell .*`).FindString(r.Output()))
	p.run(append(printed[1:], look...)...).exits(0).says("/work/src/web <check> broken new.")
	p.run(append([]string{"shell", "--room", "work", "--check", "unit"}, look...)...).exits(0).says("/work/src/web <check> broken new.")
	p.run(append([]string{"shell", "--check", "unit"}, look...)...).exits(0).says("/proof/src/web <check> fixed new.")
	p.run(append([]string{"shell", "--setup", "unit"}, look...)...).exits(0).says("/proof/src <setup> .")
	p.run("shell", "--check", "other").exits(2).says(`no such step: "other"`)
}
