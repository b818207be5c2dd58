//go:build linux

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/model"
)

// outage returns the address of a server that refuses connections until end is called. It holds the port meanwhile.
func outage(t *testing.T) (address string, end func()) {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(err)
	socket := os.NewFile(uintptr(fd), "outage")
	t.Cleanup(func() { socket.Close() })
	must(syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(fd)
	must(err)
	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port), func() {
		must(syscall.Listen(fd, 16))
		listener, err := net.FileListener(socket)
		must(err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})}}
		server.Start()
		t.Cleanup(server.Close)
	}
}

// afterOutage makes a story whose agent calls a model, and whose check also needs a server.
func afterOutage(s story, m *model.Server, address string) story {
	s.agent = askModel + "ask\n" + s.agent
	s.checks = hclCheck(isFixed+" && curl -fsS --noproxy '' http://"+address, "red_before = true")
	s.more += fmt.Sprintf("\nnetwork { check = [%q] }\n", address) + modelBlock(gate.OpenAI, "m", m.BaseURL(gate.OpenAI))
	s.env = append(s.env, "SCRIPTED_KEY="+model.Key)
	return s
}

func TestResumeProvesThePatchThatIsOnRecord(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "curl", "curl")
	m := model.Start(t)
	address, end := outage(t)
	p := afterOutage(story{more: "attempts = 2", agent: "if " + isRetry + "; then " + fixApp + "else echo almost >app.txt; fi"}, m, address).project(t)
	key := signingKey(t)
	resume := func(args ...string) *process {
		return p.run(append([]string{"apply", "--resume", p.Out}, args...)...)
	}
	blocked := p.apply("--sign-key", key).ends(gate.Unreachable)
	earlier := p.evidence("g", receipt.FileReceipt)

	resume("--sign-key", signingKey(t)).exits(2).says("--sign-key does not list")
	for file, complaint := range map[string]string{
		filepath.Join(p.Out, "g", receipt.FilePatch):  "patch.diff was changed",
		filepath.Join(p.Out, "g", receipt.FileRecord): "record.json was changed",
		filepath.Join(p.Dir, "gate.hcl"):              "differs from the gate file in checks[0].run",
	} {
		was, _ := os.ReadFile(file)
		testkit.Write(t, "/", file, strings.NewReplacer("+fixed", "+fixes", "Stops", "stops", "grep -qx fixed", "test -f").Replace(string(was)))
		resume().exits(2).says(complaint)
		testkit.Write(t, "/", file, string(was))
	}
	if p.evidence("g", receipt.FileReceipt) != earlier {
		t.Fatal("a refusal changed the receipt")
	}

	testkit.Commit(t, p.Dir, testkit.Files{"app.txt": "the branch has moved on\n"})
	resume("--sign-key", key).ends(gate.Unreachable)
	end()
	r := resume("--sign-key", key).says("without running the agent again").ends()
	endsAtAttempt(2)(t, p, r)
	if len(m.Requests()) != 2 || r.Inputs.SHA != p.SHA || *r.Proved != *blocked.Proved || *r.Resumed != (receipt.Resumed{Run: blocked.Run, AgentKept: true}) {
		t.Errorf("after %d calls to the model, the receipt is %+v", len(m.Requests()), r)
	}
	requireWholeEvidence(t, p, r)
	if p.evidence("g", "earlier/earlier/receipt.json") != earlier {
		t.Error("the first receipt was not kept")
	}
	p.run("verify", p.Out, "--key", key+".pub", "--expect", "pass", "--config", "gate.hcl").exits(0)
	p.run("verify", filepath.Join(p.Out, "g", "earlier", "earlier"), "--key", key+".pub", "--expect", "blocked").exits(0)
	resume().exits(0).says("no gate runs again")
}

// An assertion is judged only once every check has run, so it is the resumed run that must know what the agent did.
func TestResumeStillJudgesWhatTheAgentDid(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "curl", "curl")
	const secret = "hunter2-9f8e7d"
	for name, c := range map[string]struct {
		did, condition string
		calls          int
	}{
		"a command":    {tracesCommand("rm -rf docs"), `!contains(trace.commands, "rm -rf docs")`, 1},
		"a connection": {"getent hosts far.invalid || true\n", "network.denied == []", 1},
		// A mask would hide it from the assertion, so it is not put on record.
		"a command with a secret": {`echo "{\"tool\":\"shell\",\"args\":{\"command\":\"use $TOKEN\"}}" >>"$TRACE_PATH"` + "\n", `!strcontains(join("", trace.commands), "hunter2")`, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := model.Start(t)
			address, end := outage(t)
			s := afterOutage(story{agent: c.did + fixApp, more: hclAssert("tidy", c.condition), env: []string{"TOKEN=" + secret}}, m, address)
			s.more = strings.Replace(s.more, "network { check", "network { setup", 1) + hclCommand("setup", "get", "! "+isFixed+" || curl -fsS --noproxy '' http://"+address)
			s.checks = ""
			p := s.project(t)
			for file := range p.apply().ends(gate.Unreachable).Files {
				if strings.Contains(p.evidence("g", file), secret) {
					t.Errorf("%s holds the secret", file)
				}
			}
			end()
			first := p.Out
			p.Out = filepath.Join(t.TempDir(), "copy")
			p.apply("--resume", first).ends(gate.AssertFailed)
			p.run("verify", first, "--expect", "blocked").exits(0)
			if len(m.Requests()) != c.calls {
				t.Errorf("the model got %d calls", len(m.Requests()))
			}
		})
	}
}

func TestResumeAfterSIGKILL(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "curl", "curl")
	var killed atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, killed.Load()) }))
	t.Cleanup(server.Close)
	m := model.Start(t)
	s := afterOutage(story{agent: fixApp}, m, server.Listener.Addr().String())
	s.checks = hclCheck("$(curl -fsS --noproxy '' " + server.URL + ") || { echo now waiting; sleep 3600; }\n" + isFixed)
	flaky := story{checks: hclCheck("mkdir /tmp/once", "repeat = 2")}
	s.files = testkit.Files{"gate.hcl": flaky.hcl("flaky") + s.hcl("g") + story{checks: hclCheck("grep -qx broken app.txt")}.hcl("queued")}
	p := s.project(t)
	key := signingKey(t)

	run := p.startApply("--parallelism", "1", "--sign-key", key).await("now waiting")
	p.run("apply", "--resume", p.Out).exits(2).says("still running")
	eventually(t, patience, "the flaky gate's receipt", func() bool { return len(p.receipt("flaky").Files) > 0 })
	run.signal(syscall.SIGKILL).wait()
	killed.Store(true)
	testkit.Commit(t, p.Dir, testkit.Files{"app.txt": "the branch has moved on\n"})
	p.run("verify", filepath.Join(p.Out, "g")).exits(1).says("never finished")

	was := p.evidence("g", receipt.FileReceipt)
	testkit.Write(t, p.Out, "g/receipt.json", was+"\n")
	p.run("apply", "--resume", p.Out, "--sign-key", key).exits(2).says("does not fit")
	testkit.Write(t, p.Out, "g/receipt.json", was)

	p.run("apply", "--resume", p.Out, "--sign-key", key).exits(2).says("3 gates: 2 PASS, 1 BLOCKED")
	if g, queued := p.receipt("g"), p.receipt("queued"); len(m.Requests()) != 1 || !g.Resumed.AgentKept || queued.Inputs.SHA != p.SHA || p.receipt("flaky").Resumed != nil {
		t.Errorf("after %d calls to the model, the receipts are %+v and %+v", len(m.Requests()), g, queued)
	}
	p.run("verify", p.Out, "--key", key+".pub").exits(0)
	p.run("show", p.Out).exits(0).says("3 gates")
}

func TestResumeRunsAnAgentWhoseModelWasDown(t *testing.T) {
	t.Parallel()
	m := model.Start(t, model.Turn{Text: "Hello."}, model.Turn{Status: 503})
	p := ownAgent(t, m, "echo almost >a.txt; ask | grep -q choices; if "+isRetry+"; then echo fixed >a.txt; fi", "", false, "attempts = 2")
	p.apply().ends(gate.BadModel)
	r := p.run("apply", "--resume", filepath.Join(p.Out, "g")).ends()
	endsAtAttempt(2)(t, p, r)
	if len(m.Requests()) != 3 || r.Resumed.AgentKept {
		t.Errorf("after %d calls to the model: %+v", len(m.Requests()), r.Resumed)
	}
}

func TestResumeRefusesABranchThatHasMoved(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "curl", "curl")
	address, end := outage(t)
	p := story{change: fixedApp, checks: hclCheck("curl -fsS --noproxy '' http://" + address), more: fmt.Sprintf("network { check = [%q] }", address)}.project(t)
	p.apply().ends(gate.Unreachable)
	end()
	testkit.Git(t, p.Dir, "switch", "-q", "change")
	testkit.Commit(t, p.Dir, testkit.Files{"more.txt": "more\n"})
	p.apply("--resume", p.Out).says("no longer the one").ends(gate.BadConfig)
	testkit.Git(t, p.Dir, "reset", "-q", "--hard", "HEAD^")
	p.apply("--resume", p.Out).ends()
}

func TestResumeKeepsTheFlagsThatDecideWhatIsProved(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "curl", "curl")
	address, end := outage(t)
	s := story{agent: goodAgent, change: fixedApp, more: fmt.Sprintf("network { check = [%q] }", address)}
	s.checks = hclCheck(isFixed) + hclCommand("check", "slow", "curl -fsS --noproxy '' http://"+address, `frozen = "it is slow"`)
	s.files = testkit.Files{"gate.hcl": s.hcl("g") + s.hcl("other")}
	p := s.project(t)
	p.apply("--ref", "change", "--config-ref", "main", "--run-frozen").exits(2)
	end()
	p.apply("--resume", p.Out).exits(2).says("the run had --ref or --patch")
	p.apply("--resume", p.Out, "--ref", "change", "--config-ref", "main", "--gate", "g").exits(2).says("1 PASS, 1 BLOCKED")
	checksEnd(receipt.CheckPassed, receipt.CheckPassed)(t, p, p.receipt("g"))
}

func TestResumeRefusesAPassOfAnotherChange(t *testing.T) {
	t.Parallel()
	passes := story{change: fixedApp}
	blocked := story{change: fixedApp, checks: hclCheck("true", `secrets = ["LATE"]`)}
	passes.files = testkit.Files{"gate.hcl": passes.hcl("g") + blocked.hcl("late") + passes.hcl("never")}
	p := passes.project(t)
	p.apply("--ref", "change", "--gate", "g", "--gate", "late").exits(2).says("1 PASS, 1 BLOCKED")
	p.Env = append(p.Env, "LATE=hunter2-9f8e7d")
	resume := func(args ...string) *process {
		return p.apply(append([]string{"--resume", p.Out, "--ref", "change"}, args...)...)
	}
	resume("--gate", "late", "--gate", "never").exits(2).says("holds no evidence of it")

	testkit.Git(t, p.Dir, "switch", "-q", "change")
	testkit.Commit(t, p.Dir, testkit.Files{"app.txt": "broken again\n"})
	resume().exits(2).says("no longer the one that gate g judged")
	resume("--gate", "late").exits(2).says("no longer the one that gate g judged")
	testkit.Git(t, p.Dir, "reset", "-q", "--hard", "HEAD^")
	resume().exits(0).says("2 PASS").says("does not cover never")
}

func TestResumeCountsWhatWasSpentBeforeTheOutage(t *testing.T) {
	t.Parallel()
	m := model.Start(t, model.Turn{Text: "Hello."}, model.Turn{Status: 503})
	p := ownAgent(t, m, "echo fixed >a.txt; ask; ask | grep -q choices", "tokens = 300", false)
	p.apply().ends(gate.BadModel)
	if r := p.apply("--resume", p.Out).ends(gate.TokenLimit); r.AgentUsage.Tokens() != 3*model.Tokens {
		t.Errorf("the agent used %+v", r.AgentUsage)
	}
}
