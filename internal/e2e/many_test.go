//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

func TestGatesOnASharedHostCannotSeeEachOther(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "curl", "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
	defer server.Close()
	// The same search runs in both gates: it must find each thing in the gate that owns it, and none in the other.
	search := `
found() { if eval "$2" >/dev/null 2>&1; then echo "found $1"; fi; }
found file '[ -n "$(find / \( -path /proc -o -path /sys -o -path /usr -o -path /opt/\*/\* ! -path /opt/agent-gate/\* \) -prune -o -name own\*s-file -print)" ]'
found process 'grep -qa "own[e]rs-daemon" /proc/[0-9]*/cmdline'
found secret 'grep -qaz "^OWN[E]RS_SECRET=" /proc/[0-9]*/environ'
found proxy 'for port in $(while read -r _ a _ s _; do [ $s = 0A ] && echo $((16#${a#*:})); done </proc/net/tcp); do
  curl -fsS -m 5 --noproxy "" -x 127.0.0.1:$port ` + server.URL + `; done | grep reached'
echo "searched as $USER"`
	wait := "\nuntil [ -e /tmp/go ]; do sleep 0.05; done\n"
	p := newProject(t, testkit.Files{"search.sh": search, "gate.hcl": fmt.Sprintf(`
host "local" "one" { shared = true }
gate "owner" {
  limits { wall_clock = "3m" }
  network { check = [%q] }
  check "c" {
    secrets = ["OWNERS_SECRET"]
    run = %s
  }
}
gate "other" {
  limits { wall_clock = "3m" }
  network { check = ["example.invalid"] }
  check "c" {
    run = %s
  }
}`, server.Listener.Addr(),
		heredoc("for d in . ~ /tmp /var/tmp /dev/shm /run; do touch $d/owners-file; done\n(exec -a owners-daemon sleep 600) &\nsleep 0.1; bash search.sh"+wait),
		heredoc("echo other waits"+wait+"bash search.sh"))})
	p.Env = append(p.Env, "OWNERS_SECRET=s3cr3t-of-the-owner")
	r := p.startApply().await("searched as agentgate-1").await("other waits")
	release := func(script string) {
		for _, pid := range descendants(r.Cmd.Process.Pid) {
			if strings.Contains(procFile(pid, "cmdline"), script) {
				_ = os.WriteFile(fmt.Sprintf("/proc/%d/root/tmp/go", pid), nil, 0o644) // some are short-lived forks
			}
		}
	}
	release("other waits")
	r.await("searched as agentgate-2")
	release("owners-daemon")
	r.exits(0)

	if got := p.evidence("owner", "logs/proof-check-c.log"); got != "found file\nfound process\nfound secret\nfound proxy\nsearched as agentgate-1\n" {
		t.Errorf("the search is blind: %q", got)
	}
	if got := p.evidence("other", "logs/proof-check-c.log"); strings.Contains(got, "found") {
		t.Errorf("one gate saw the other: %q", got)
	}
	for _, name := range []string{"owner", "other"} {
		receipt := p.receipt(name)
		if userdel := receipt.Teardown.Actions[0]; !receipt.Host.Shared || !userdel.OK || !strings.HasPrefix(userdel.Detail, receipt.Host.User+" ") {
			t.Errorf("%s: host %+v, teardown %+v", name, receipt.Host, receipt.Teardown)
		}
	}
}

func TestManyGatesKeepToTheirParallelismAndAllEnd(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": `
gate "task" {
  for_each = { a = "exit 1", b = "sleep 0.2", c = "sleep 0.2", d = "sleep 0.2", e = "true" }
  limits { wall_clock = "3m" }
  check "c" { run = each.value }
}`})
	p.apply("--parallelism", "2").exits(receipt.ExitFail)
	var steps []receipt.Step
	for _, key := range []string{"a", "b", "c", "d", "e"} {
		receipt := p.receipt("task." + key)
		if (receipt.Verdict == gate.Pass) != (key != "a") {
			t.Errorf("task.%s: %v", key, receipt.Verdict)
		}
		steps = append(steps, receipt.Steps...)
	}
	for _, step := range steps {
		running := slices.DeleteFunc(slices.Clone(steps), func(other receipt.Step) bool {
			since := step.Started.Sub(other.Started).Seconds()
			return since < 0 || since > other.Seconds
		})
		if len(running) > 2 {
			t.Errorf("%d steps ran at once", len(running))
		}
	}
	for _, name := range []string{receipt.FileJUnit, receipt.FileIndex} {
		if !strings.Contains(p.evidence(".", name), "task.e") {
			t.Errorf("the run's %s lacks a gate", name)
		}
	}

	p.Out = filepath.Join(p.Home, "chosen")
	p.apply("--gate", "task.e").ends()
}

func TestASharedGateEndsOnItsOwnClockAndAnEmptyForEachIsRecorded(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": `host "local" "one" { shared = true }
` + checkOnly("true", `for_each = toset(["a", "b"])`) + strings.Replace(checkOnly("true", `for_each = fileset(".", "typo/*")`), `"g"`, `"task"`, 1)})
	p.apply("--parallelism", "1").exits(receipt.ExitPass).says("g.a: pass; the receipt waits")
	a, b := p.receipt("g.a"), p.receipt("g.b")
	if !a.Ended.Before(b.Ended) || a.Ended.After(b.Steps[0].Started) {
		t.Errorf("g.a ended at %v, and g.b ran from %v", a.Ended, b.Steps[0].Started)
	}
	if len(a.Warnings) != 1 || a.Warnings[0].Code != "empty_for_each" {
		t.Errorf("the warnings are %+v", a.Warnings)
	}
	p.run("verify", p.Out, "--gate", "task").exits(receipt.ExitFail)
}

func TestPlanShowsWhatWouldBeSentAndCreatesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"sent.txt": "", "private.txt": "", "gate.hcl": coldGate(`
  source { exclude = ["private.txt"] }
  network { check = ["example.invalid"] }`, "touch ran")})
	r := p.run("plan", "--files").exits(0).says(p.SHA, "sent.txt", "check example.invalid", "proof check c: touch ran")
	if strings.Count(r.Output(), "private.txt") != 1 || testkit.Git(t, p.Dir, "status", "--porcelain", "--ignored") != "" || len(p.scratchFolders()) > 0 {
		t.Errorf("plan lists an excluded file, or made something:\n%s", r.Output())
	}
	testkit.Write(t, p.Dir, "gate.hcl", coldGate(`source { sha = "nowhere" }`, "true"))
	p.run("plan").exits(receipt.ExitBlocked).says("BLOCKED", "nowhere")
}
