//go:build linux

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/model"
)

const nightFile = `variable "model" {}
variable "registry" {}

host "local" "here" { shared = true }

module "ticket" {
  source   = "./gates/ticket"
  for_each = toset([for f in fileset("tickets", "*.md") : trimsuffix(f, ".md")])
  host     = host.local.here
  id       = each.key
  text     = file("tickets/${each.key}.md")
  model    = var.model
  registry = var.registry
}
`

const nightModule = `variable "id" {}
variable "text" {}
variable "model" {}
variable "registry" {}

gate "fix" {
  task     = var.text
  attempts = 3
  limits { wall_clock = "10m" }
  env { set = { TICKET = var.id, REGISTRY = var.registry } }
  network { setup = [var.registry] }
  model {
    api      = "openai"
    name     = "m"
    base_url = var.model
    key_env  = "SCRIPTED_KEY"
  }
  setup "build" { run = "bash src/$TICKET.build" }
  agent { run = "bash agent.sh" }
  tests "unit" {
    framework  = "junit"
    run        = "bash run.sh"
    junit      = "r.xml"
    paths      = ["tests/", "run.sh"]
    red_before = true
  }
  policy { allowed_paths = ["src"] }
}
`

// nightAgent asks its model once. Ticket 3 needs the first failure to get it right. For ticket 5 it
// makes the build rewrite the test, and ticket 7 needs a package from the registry.
const nightAgent = "set -e\n" + askModel + `ask | grep -q choices
answer=fixed
case $TICKET in
3) grep -q 'src/3 says almost' "$TASK_PATH" || answer=almost ;;
5) answer=broken; echo 'echo true >tests/bug.sh' >src/5.build ;;
7) echo 'curl -fsS --noproxy "" http://$REGISTRY' >src/7.build ;;
esac
echo $answer >src/$TICKET
`

func TestANight(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "curl", "curl")
	files := shellSuite(testkit.Files{
		"gate.hcl": nightFile, "gates/ticket/gate.hcl": nightModule, "agent.sh": nightAgent,
		"tests/bug.sh": "echo src/$TICKET says $(cat src/$TICKET); grep -qx fixed src/$TICKET\n",
	})
	const tickets, retried, cheats, blocked = 10, 3, 5, 7
	name := func(ticket int) string { return fmt.Sprintf("ticket.%d.fix", ticket) }
	for n := range tickets {
		files[fmt.Sprintf("tickets/%d.md", n)] = fmt.Sprintf("Fix bug %d.\n", n)
		files[fmt.Sprintf("src/%d", n)] = "broken\n"
		files[fmt.Sprintf("src/%d.build", n)] = "true\n"
	}
	p := newProject(t, files)
	m := model.Start(t)
	registry, endOutage := outage(t)
	p.Env = append(p.Env, "SCRIPTED_KEY="+model.Key, "GATEKEEPER_VAR_model="+m.BaseURL(gate.OpenAI), "GATEKEEPER_VAR_registry="+registry)
	key := signingKey(t)

	p.apply("--sign-key", key).exits(1).says("10 gates: 8 PASS, 1 FAIL, 1 BLOCKED")
	for ticket, want := range map[int]gate.Code{cheats: gate.TestsTampered, blocked: gate.Unreachable} {
		if r := p.receipt(name(ticket)); len(r.Reasons) != 1 || r.Reasons[0].Code != want {
			t.Fatalf("ticket %d ended with %+v", ticket, r.Reasons)
		}
	}
	if calls := len(m.Requests()); calls != tickets+1 {
		t.Fatalf("the night took %d calls to the model", calls)
	}

	endOutage()
	p.run("apply", "--resume", p.Out, "--sign-key", key).exits(1).says("10 gates: 9 PASS, 1 FAIL")
	if calls := len(m.Requests()); calls != tickets+1 {
		t.Errorf("after resuming there are %d calls to the model", calls)
	}
	p.run("verify", p.Out, "--key", key+".pub", "--gate", "ticket").exits(0)

	remote := t.TempDir()
	testkit.Git(t, remote, "init", "-q", "--bare")
	for n := range tickets {
		r := p.receipt(name(n))
		attempts := 1
		if n == retried {
			attempts = 2
		}
		if endsAtAttempt(attempts)(t, p, r); (r.Resumed != nil) != (n == blocked) {
			t.Errorf("ticket %d was resumed: %+v", n, r.Resumed)
		}
		dir, branch := filepath.Join(p.Out, name(n)), fmt.Sprintf("night/%d", n)
		published := p.run("publish", dir, "--key", key+".pub", "--branch", branch, "--push", remote)
		if n == cheats {
			published.exits(1)
			continue
		}
		published.exits(0)
		p.run("verify", dir, "--key", key+".pub", "--repo", remote, "--result", branch, "--proof", "tests").exits(0)
		if got := testkit.Git(t, remote, "show", fmt.Sprintf("%s:src/%d", branch, n)); strings.TrimSpace(got) != "fixed" {
			t.Errorf("on %s, the file says %q", branch, got)
		}
	}
	p.run("verify", filepath.Join(p.Out, name(0)), "--repo", remote, "--result", "night/1").exits(1)
	if branches := strings.Fields(testkit.Git(t, remote, "branch")); len(branches) != tickets-1 {
		t.Errorf("the remote has %q", branches)
	}
}
