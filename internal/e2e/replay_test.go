//go:build linux

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/sshhost"
)

func TestARunOnSSHReplaysLocallyAndShowsWhatLeanedOnItsHost(t *testing.T) {
	host := sshhost.Start(t, sshhost.AsRoot)
	host.Must(t, "ln -s /bin/true /usr/local/bin/only-on-this-host")
	p := newProject(t, testkit.Files{"app/dos.txt": "one\r\n", "app/gate.hcl": host.Block("box") + `
gate "g" {
  for_each = { honest = "true", leaning = "only-on-this-host" }
  task = "Add a line."
  limits { wall_clock = "5m" }
  setup "s" { run = "echo FROM_SETUP=1 >>$GATE_ENV" }
  agent {
    run = ` + heredoc(traced+`; printf 'two\r\n' >>dos.txt; printf '\0\1' >blob`) + `
  }
  check "patched" {
    run = ` + heredoc(`cmp dos.txt <(printf 'one\r\ntwo\r\n') && cmp blob <(printf '\0\1') && test "$FROM_SETUP"`) + `
    red_before = true
  }
  check "tool" { run = each.value }
  policy { allowed_paths = ["app"] }
}`})
	p.apply("app").exits(0)
	leaning := filepath.Join(p.Out, "g.leaning")
	p.run("replay", leaning, "--config", "app", "--host", "ssh.box").exits(0).says("REPRODUCED  g.leaning")

	// From here on there is only the evidence, and a clone that has moved on.
	host.Stop()
	clone := filepath.Join(p.Home, "clone")
	testkit.Git(t, p.Home, "clone", "-q", p.Dir, clone)
	testkit.Commit(t, clone, testkit.Files{"app/dos.txt": "rewritten", "app/gate.hcl": "gone"})
	p.Dir = p.Home
	honest := p.run("replay", filepath.Join(p.Out, "g.honest"), "--repo", clone).exits(0).says("patched  passed    passed", "as it did on ssh")
	if strings.Contains(honest.Output(), "work room") {
		t.Errorf("more than the proof room ran:\n%s", honest.Output())
	}
	if left, _ := os.ReadDir(p.Temp); len(left) > 0 {
		t.Errorf("a replay with nothing to show left %v", left)
	}

	again := filepath.Join(p.Home, "again")
	p.run("replay", p.Out, "--repo", clone, "--out", again).exits(1).
		says("tool     passed    failed (exit 127)  ✗ MISMATCH", "only-on-this-host: command not found", "NOT REPRODUCED  g.leaning")
	p.run("verify", filepath.Join(again, "g.honest"), "--expect", "pass").exits(1).says("this is a replay")
	p.run("replay", leaning, "--repo", clone, "--out", p.Out).exits(2).says("would replace the evidence")
	p.run("verify", p.Out, "--expect", "pass").exits(0)
	p.run("replay", leaning, "--repo", newProject(t, testkit.Files{}).Dir).exits(2).says("? unknown", p.SHA[:12])
}

// forge rewrites a gate's evidence as anyone can who does not have to sign it.
func forge(p *project, name string, edit func(*gate.Gate, *receipt.Result)) {
	p.t.Helper()
	var g gate.Gate
	if err := json.Unmarshal([]byte(p.evidence(name, receipt.FileGate)), &g); err != nil {
		p.t.Fatal(err)
	}
	r := p.receipt(name)
	edit(&g, r)
	forged, _ := json.Marshal(g)
	r.Files[receipt.FileGate] = fmt.Sprintf("%x", sha256.Sum256(forged))
	encoded, _ := json.Marshal(r)
	testkit.Write(p.t, filepath.Join(p.Out, name), receipt.FileGate, string(forged))
	testkit.Write(p.t, filepath.Join(p.Out, name), receipt.FileReceipt, string(encoded))
}

func TestForgedEvidenceGetsNothingOfTheOperators(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	p := newProject(t, testkit.Files{"gate.hcl": `gate "g" {
  limits { wall_clock = "5m" }
  check "c" { run = "true" }
}`})
	p.apply().ends()

	const loot = "the operator's own"
	outside := testkit.Write(t, p.Home, "outside.diff", "--- /dev/null\n+++ b/loot\n@@ -0,0 +1 @@\n+"+loot+"\n")
	otherRepo := t.TempDir()
	otherSHA := testkit.Commit(t, otherRepo, testkit.Files{"loot": loot})
	tool := testkit.Write(t, p.Home, "tool/bin/private-tool", "#!/bin/sh\necho \""+loot+"\"\n")
	if err := os.Chmod(tool, 0o755); err != nil {
		t.Fatal(err)
	}
	p.Env = append(p.Env, "PATH="+filepath.Dir(tool)+":"+os.Getenv("PATH"), "PRIVATE="+loot, "SECRET="+loot, "MODEL_KEY="+loot, "SHARED=yes", "TOKEN=lent-for-this")
	forge(p, "g", func(g *gate.Gate, _ *receipt.Result) {
		g.Host = gate.Host{Provider: gate.Local, Name: "x", Tools: []string{"private-tool"}}
		g.Source.Repo, g.Source.SHA, g.Config.Path = otherRepo, otherSHA, filepath.Join(otherRepo, "gate.hcl")
		g.Patch, g.TaskFile = &gate.Patch{File: outside}, outside
		g.Agent = &gate.Agent{Run: "echo the agent ran", Secrets: []string{"SECRET"}}
		g.Model = &gate.Model{API: gate.OpenAI, Name: "m", BaseURL: server.URL, KeyEnv: "MODEL_KEY", SecondOpinion: true}
		g.Env.Allow = []string{"PRIVATE", "SHARED"}
		g.Network.Check = []string{server.Listener.Addr().String()}
		g.Setups = []gate.Command{{Name: "s", Run: `echo "setup has ${#SECRET}"`, Secrets: []string{"SECRET"}}}
		g.Checks[0].Secrets, g.Checks[0].JUnit = []string{"SECRET", "TOKEN"}, "../../../../../.."+outside
		g.Checks[0].Run = fmt.Sprintf(`set +e; env; cat loot %q; private-tool; echo "check has ${#SECRET}, ${#TOKEN}, proxy ${http_proxy:-none}"; false`, outside)
	})
	replayed := p.run("replay", p.Out, "--verbose", "--offline", "--allow", "SHARED,TOKEN").exits(1).
		says("SHARED=yes", "setup has 0", "check has 0, 13, proxy none", "goes without PRIVATE, SECRET")
	for _, leak := range []string{loot, "lent-for-this", "the agent ran"} {
		if strings.Contains(replayed.Output(), leak) {
			t.Errorf("%q is in:\n%s", leak, replayed.Output())
		}
	}
	if requests.Load() > 0 || !exists(outside) {
		t.Errorf("%d requests were made, and the operator's file exists: %t", requests.Load(), exists(outside))
	}
	p.run("replay", p.Out, "--allow", "HCLOUD_TOKEN").exits(2).says("never reaches a room")
	p.run("replay", p.Out, "--key", signingKey(t)+".pub").exits(1).says("not signed")

	if err := os.Symlink(outside, filepath.Join(p.Out, "g", "logs", "link.log")); err != nil {
		t.Fatal(err)
	}
	for _, log := range []string{outside, "../../home/outside.diff", "logs/link.log"} {
		forge(p, "g", func(_ *gate.Gate, r *receipt.Result) {
			r.Verdict, r.Steps[0].Log, r.Steps[0].ExitCode = gate.Fail, log, 1
			r.Files[log] = "0"
		})
		for command, exit := range map[string]int{"show": 0, "verify": 1, "replay": 1} {
			if out := p.run(command, p.Out).exits(exit).Output(); strings.Contains(out, loot) {
				t.Errorf("%s read %s:\n%s", command, log, out)
			}
		}
	}
}
