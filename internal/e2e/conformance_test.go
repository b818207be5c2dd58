//go:build linux

package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/model"
)

// target is a kind of host for the conformance suite.
type target struct {
	Provider  string
	Isolation gate.Isolation
	// Block declares the host under a name, with further lines in its block.
	Block func(name string, lines ...string) string
	Env   []string // what gatekeeper needs to reach it
	// Left lists what exists of a project's run: users, folders, servers, containers.
	Left func(p *project) []string
}

// conform is what every provider must do alike. It has one run going at a time.
func conform(t *testing.T, host target) {
	t.Run("quickstart", host.runsTheQuickstart)
	t.Run("pass", host.provesAChange)
	t.Run("shared", host.judgesSharedGatesApart)
	t.Run("wall clock", host.endsLingeringProcesses)
	t.Run("SIGTERM", host.tearsDownOnSIGTERM)
	t.Run("SIGKILL", host.tearsDownOnSIGKILL)
	t.Run("shell", host.givesAShell)
}

// project commits files beside a gate file that declares the host.
func (h target) project(t testing.TB, gates string, files testkit.Files, hostLines ...string) *project {
	t.Helper()
	all := testkit.Files{"gate.hcl": h.Block("test", hostLines...) + gates}
	maps.Copy(all, files)
	p := newProject(t, all)
	p.Env = append(p.Env, h.Env...)
	return p
}

// isClean requires a confirmed teardown to be true.
func (h target) isClean(p *project, result *receipt.Result) {
	p.t.Helper()
	if left := h.Left(p); !result.Teardown.Confirmed || len(left) > 0 {
		p.t.Errorf("the teardown is %+v, and this is left: %q", result.Teardown, left)
	}
}

func deletedItsUser(t *testing.T, result *receipt.Result) {
	t.Helper()
	if !slices.ContainsFunc(result.Teardown.Actions, func(a receipt.Action) bool { return a.What == "userdel" && a.OK }) {
		t.Errorf("no userdel succeeded: %+v", result.Teardown.Actions)
	}
}

func (h target) runsTheQuickstart(t *testing.T) {
	const dir = "examples/quickstart"
	files := testkit.Files{}
	paths, _ := filepath.Glob(filepath.Join(testkit.ModuleRoot(t), dir, "*"))
	for _, path := range paths {
		if text, err := os.ReadFile(path); err == nil { // not a folder of evidence
			files[dir+"/"+filepath.Base(path)] = string(text)
		}
	}
	files[dir+"/gate.hcl"] += h.Block("test")
	p := h.project(t, "", files)
	result := p.apply(dir, "--host", h.Provider+".test").ends()
	if got := result.Host; got.Provider != h.Provider || got.Isolation != h.Isolation || got.User != gate.RoomUser || got.Arch == "" {
		t.Errorf("the host is recorded as %+v", got)
	}
	p.run("verify", p.Out, "--expect", "pass", "--sha", p.SHA).exits(0)
	h.isClean(p, result)
	deletedItsUser(t, result)
}

// The scripts use only bash, since an image may have nothing else. Under
// bash -e a negated command stops nothing, hence the tests of output.
const (
	inAnyRoom = `
[ "$(id -un)" = agentgate ]
[ "$(id -u)" != 0 ]
[ "$(grep -c : /proc/net/dev)" = 1 ]
grep -q '^CapEff:.0*$' /proc/self/status
[ -z "$(env | grep -E '^(HCLOUD|DIGITALOCEAN|DOCKER|SSH|SUDO)_|^ANTHROPIC_API_KEY=sk-scripted' || true)" ]
[ "$(git rev-list --count HEAD)" = 1 ]
[ "$FROM_SETUP" = yes ]
`
	conformingAgent = inAnyRoom + `
send() { address=${1#http://}; address=${address%%/*}; exec 3<>"/dev/tcp/${address%:*}/${address#*:}"; printf %b "$2" >&3; head -n 1 <&3; }
body='{"model":"m","max_tokens":9,"messages":[{"role":"user","content":"from the room"}]}'
send "$MODEL_BASE_URL" "POST /v1/messages HTTP/1.1\r\nHost: m\r\nx-api-key: $MODEL_API_KEY\r\nContent-Type: application/json\r\nContent-Length: ${#body}\r\n\r\n$body" | grep 200
send "$HTTPS_PROXY" 'CONNECT denied.invalid:443 HTTP/1.1\r\nHost: denied.invalid:443\r\n\r\n' | grep 403
echo "the secret is $DEPLOY_SECRET"
touch /tmp/stray ~/stray ignored
printf '#!/bin/sh\necho fixed\n' >run.sh; chmod +x run.sh
head -c 1200000 /dev/urandom >blob; sha256sum blob >blob.sum
`
	conformingCheck = inAnyRoom + `
[ -z "${DEPLOY_SECRET-}" ]
[ -z "$(ls /tmp/stray ~/stray ignored 2>/dev/null || true)" ]
[ "$(./run.sh)" = fixed ]
sha256sum -c blob.sum
`
)

func (h target) provesAChange(t *testing.T) {
	const secret = "conformance-9f41c7d2"
	scripted := model.Start(t)
	p := h.project(t, fmt.Sprintf(`gate "g" {
  task = "Fix it."
  limits { wall_clock = "3m" }
  network { agent = ["allowed.invalid"] }
  setup "env" { run = "echo FROM_SETUP=yes >>$GATE_ENV" }
  model {
    api      = "anthropic"
    base_url = %q
    key_env  = "ANTHROPIC_API_KEY"
  }
  agent {
    secrets = ["DEPLOY_SECRET"]
    run     = %s
  }
  check "fixed" {
    red_before = true
    run        = %s
  }
  policy { allowed_paths = ["run.sh", "blob", "blob.sum"] }
}`, scripted.URL, heredoc(conformingAgent), heredoc(conformingCheck)), testkit.Files{".gitignore": "ignored\n", "run.sh": "echo broken\n"})
	p.Env = append(p.Env, "DEPLOY_SECRET="+secret, "ANTHROPIC_API_KEY="+model.Key)

	result := p.apply().ends()
	h.isClean(p, result)
	if want := []string{"blob", "blob.sum", "run.sh"}; !slices.Equal(result.Patch.Paths, want) {
		t.Errorf("the patch touches %q, want %q", result.Patch.Paths, want)
	}
	if len(result.Denied) != 1 || result.Denied[0].Host != "denied.invalid" {
		t.Errorf("the denied connections are %+v", result.Denied)
	}
	if got := scripted.Requests(); len(got) != 1 || !strings.Contains(got[0].Body, "from the room") {
		t.Errorf("the model got %+v", got)
	}
	agent := result.Steps[slices.IndexFunc(result.Steps, func(s receipt.Step) bool { return s.Kind == gate.KindAgent })]
	if log := p.evidence("g", agent.Log); !strings.Contains(log, "the secret is") || strings.Contains(log, secret) {
		t.Errorf("the secret is not masked in:\n%s", log)
	}
}

func (h target) judgesSharedGatesApart(t *testing.T) {
	p := h.project(t, `gate "g" {
  for_each = { good = 0, bad = 7 }
  limits { wall_clock = "3m" }
  check "exit" { run = "echo last words; exit ${each.value}" }
}`, nil, "shared = true")
	p.apply().exits(receipt.ExitFail).says("last words")
	good, bad := p.receipt("g.good"), p.receipt("g.bad")
	if good.Verdict != gate.Pass || bad.Verdict != gate.Fail || bad.Checks[0].ExitCode != 7 {
		t.Errorf("got %v, and %v with %+v", good.Verdict, bad.Verdict, bad.Checks)
	}
	if good.Host.User == bad.Host.User || good.Host.ID != bad.Host.ID {
		t.Errorf("want two users of one host, got %+v and %+v", good.Host, bad.Host)
	}
	h.isClean(p, good)
	deletedItsUser(t, good)
	deletedItsUser(t, bad)
}

// busyAgent is a run whose agent has changed a file, has left a process that
// ignores signals, and now waits.
type busyAgent struct {
	*process
	mark string // in the arguments of what it left
}

func (h target) startBusyAgent(t *testing.T, wallClock string, hostLines ...string) busyAgent {
	t.Helper()
	mark := fmt.Sprintf("3600.%09d", rand.IntN(1e9))
	p := h.project(t, fmt.Sprintf(`gate "g" {
  task = "Wait."
  limits { wall_clock = %q }
  agent {
    run = %s
  }
  check "none" { run = "true" }
  policy { allowed_paths = ["**"] }
}`, wallClock, heredoc(traced+`; echo work >draft
setsid bash -c 'trap "" TERM HUP INT; echo "agent is" busy; exec sleep `+mark+`' &
wait`)), nil, hostLines...)
	return busyAgent{p.startApply(), mark}
}

// lingers reports whether what the agent left is running on this machine.
func (b busyAgent) lingers() bool {
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(commands, func(path string) bool {
		text, _ := os.ReadFile(path)
		return strings.Contains(string(text), b.mark)
	})
}

// isBusy waits for the agent, and shows that the probe can see its host.
func (h target) isBusy(b busyAgent) busyAgent {
	b.p.t.Helper()
	if b.await("agent is busy"); len(h.Left(b.p)) == 0 {
		b.p.t.Fatal("the probe sees nothing of a run in progress")
	}
	return b
}

func (h target) endsLingeringProcesses(t *testing.T) {
	// On a slow machine the clock may run out before the agent is busy.
	for _, wallClock := range []string{"1s", "8s", "1m"} {
		b := h.startBusyAgent(t, wallClock)
		if !strings.Contains(b.wait().Output(), "agent is busy") {
			continue
		}
		result := b.ends(gate.WallClock)
		h.isClean(b.p, result)
		deletedItsUser(t, result)
		if b.lingers() || !strings.Contains(b.p.evidence("g", receipt.FilePatch), "+work") {
			t.Error("want the agent's processes dead and its work kept")
		}
		return
	}
	t.Error("the agent never started")
}

func (h target) tearsDownOnSIGTERM(t *testing.T) {
	b := h.isBusy(h.startBusyAgent(t, "10m"))
	h.isClean(b.p, b.signal(syscall.SIGTERM).ends(gate.Interrupted))
	eventually(t, patience, "the agent's processes to end", func() bool { return !b.lingers() })
}

func (h target) tearsDownOnSIGKILL(t *testing.T) {
	b := h.isBusy(h.startBusyAgent(t, "10m"))
	b.signal(syscall.SIGKILL).wait()
	eventually(t, patience, "all to go with no further command", func() bool { return len(h.Left(b.p)) == 0 && !b.lingers() })
	if result := b.p.receipt("g"); result.Verdict != gate.Blocked || result.Teardown.Confirmed {
		t.Errorf("a killed run's receipt says %v, %+v", result.Verdict, result.Teardown)
	}
}
