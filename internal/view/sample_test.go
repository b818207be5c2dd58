package view

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"
	"unicode"
	"unicode/utf8"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

type sample struct {
	gate  *gate.Gate
	r     *receipt.Result
	files fstest.MapFS
}

func (s sample) run() Run { return Run{Result: s.r, Dir: "out/" + s.r.Gate, FS: s.files} }

func (s sample) put(name, text string) { s.files[name] = &fstest.MapFile{Data: []byte(text)} }

func (s sample) step(room gate.Room, kind gate.Kind, name string, exit int, seconds float64, output string) string {
	log := fmt.Sprintf("logs/%s-%s-%d.log", room, kind, len(s.r.Steps))
	s.put(log, output)
	s.r.Steps = append(s.r.Steps, receipt.Step{Room: room, Kind: kind, Name: name, Started: s.r.Ended, ExitCode: exit, Seconds: seconds, Log: log})
	s.r.Ended = s.r.Ended.Add(time.Duration((seconds + 0.2) * float64(time.Second)))
	return log
}

func (s sample) trace(steps ...gate.TraceStep) {
	var lines strings.Builder
	for _, step := range steps {
		_ = json.NewEncoder(&lines).Encode(step)
	}
	s.put(receipt.FileTrace, lines.String())
	s.r.Trace = &gate.TraceSummary{Steps: len(steps), Tokens: 18204}
}

func shell(command string) gate.TraceStep {
	args, _ := json.Marshal(map[string]string{"command": command})
	return gate.TraceStep{Source: gate.ByModel, Tool: "Bash", Args: args}
}

func (s sample) render(t *testing.T, report func(io.Writer, *gate.Gate, *receipt.Result, fs.FS) error) string {
	t.Helper()
	var b strings.Builder
	if err := report(&b, s.gate, s.r, s.files); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

const samplePatch = `diff --git a/app/health.py b/app/health.py
index 1111111..2222222 100644
--- a/app/health.py
+++ b/app/health.py
@@ -10,3 +10,4 @@ def health():
     checks = run_checks()
-    return {"ok": True}
+    ok = all(c.ok for c in checks)
+    return {"ok": ok}, 200 if ok else 503
 
`

// newSample is a run of an agent's gate that ends in the given verdict.
func newSample(verdict gate.Verdict) sample {
	start := time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)
	s := sample{
		gate: &gate.Gate{Name: "health", Task: []byte("Make /health answer 503 when a check fails.\r\n"), Limits: gate.Limits{Steps: 80},
			Checks: []gate.Check{{Command: gate.Command{Name: "unit", Run: ".venv/bin/pytest -q"}}}},
		r: &receipt.Result{Version: "0.1.0", Run: "20260301-020000-7f3a", Gate: "health", Verdict: verdict, Started: start, Ended: start.Add(time.Second),
			Inputs: receipt.Inputs{SHA: strings.Repeat("4e1243bd22", 4)}, WorkDir: "/opt/agent-gate/proof",
			Host:     receipt.HostFacts{Provider: "local", Isolation: gate.Namespaces, User: gate.RoomUser},
			Teardown: receipt.Teardown{Confirmed: true, Actions: []receipt.Action{{What: "userdel", OK: true}}}},
		files: fstest.MapFS{},
	}
	r := s.r
	s.put(receipt.FileSent, "app/health.py\ntests/test_health.py\n")
	if verdict == gate.Blocked {
		log := s.step(gate.WorkRoom, gate.KindSetup, "install", 1, 2, "Collecting flask\nProxyError: 403 Forbidden\n")
		r.Reasons = []gate.Reason{{Code: gate.SetupBlocked, Message: `setup "install" exited 1`, Hint: "mend the setup first", Log: log}}
		r.Checks = []receipt.CheckResult{{Name: "unit", Outcome: receipt.CheckNotRun}}
		r.Denied = []gate.Connection{
			{Phase: gate.PhaseSetup, Host: "files.example", Port: 443, Fix: `network { setup = ["files.example"] }`},
			{Phase: gate.PhaseSetup, Host: "direct.example", Direct: true},
		}
		r.Teardown = receipt.Teardown{Actions: []receipt.Action{{What: "delete server", Detail: "503 five times"}},
			Left: []receipt.Left{{What: "server gatekeeper-7f3a-1", ID: "4711", Remove: "gatekeeper destroy 7f3a"}}}
		return s
	}
	s.step(gate.WorkRoom, gate.KindSetup, "install", 0, 6.1, "Successfully installed flask pytest\n")
	s.step(gate.WorkRoom, gate.KindRed, "unit", 1, 1.3, "F..\nFAILED test_unhealthy - assert 200 == 503\n1 failed, 2 passed\n")
	s.step(gate.WorkRoom, gate.KindAgent, "agent", 0, 21, "done\n")
	s.step(gate.ProofRoom, gate.KindSetup, "install", 0, 5.8, "")
	s.put(receipt.FilePatch, samplePatch)
	r.Patch = &gate.PatchSummary{Paths: []string{"app/health.py"}, LinesAdded: 2, LinesDeleted: 1}
	r.Rules = []receipt.Rule{{Name: "allowed_paths", Passed: true}, {Name: "banned_commands", Code: gate.BannedCommand, Passed: verdict == gate.Pass}}
	if verdict == gate.Pass {
		s.trace(shell("cat app/health.py"), shell(".venv/bin/pytest -q"), gate.TraceStep{Source: gate.ByModel})
		r.Checks = []receipt.CheckResult{{Name: "unit", Outcome: receipt.CheckPassed, Seconds: 1.2, Log: s.step(gate.ProofRoom, gate.KindCheck, "unit", 0, 1.2, "...\n3 passed\n")}}
		return s
	}
	banned := shell("aws sts get-caller-identity")
	banned.Banned = "aws sts"
	s.trace(shell("cat app/health.py"), banned, shell("ls"))
	var output strings.Builder
	for i := 1; i <= 40; i++ {
		fmt.Fprintf(&output, "line %d.\n", i)
	}
	log := s.step(gate.ProofRoom, gate.KindCheck, "unit", 1, 1.2, output.String())
	r.Checks = []receipt.CheckResult{{Name: "unit", Outcome: receipt.CheckFailed, Detail: "exit 1", ExitCode: 1, Log: log}}
	r.Reasons = []gate.Reason{{Code: gate.CheckFailed, Message: `check "unit" exited 1`, Log: log}, {Code: gate.BannedCommand, Message: "step 2 ran aws sts"}}
	r.Warnings = []gate.Reason{{Message: "2 uncommitted files were not sent", Hint: "commit them first"}}
	r.Drift = []receipt.Drift{{Key: "python", Baseline: "3.12.1", Room: "3.11.2", Required: true}}
	r.SecondOpinion = "The test needs a database."
	return s
}

const attack = "\x1b[2J\u009b1m\u202e\x00\xff ##[error]a ##vso[task.complete]b\n::error::c\r  ::set-output name=x::d\n" +
	"```\n````\n</pre></title></style>]]><script>document.title='owned'</script><img src=//evil.invalid/a onerror=x>\n\n# heading | cell\n" +
	"[link](https://evil.invalid) ![i](//evil.invalid/i) https://evil.invalid www.evil.invalid me@evil.invalid *em* `code` \" onclick=\"x"

// hostileSample has the attack in every place that text can be.
func hostileSample() sample {
	s := newSample(gate.Fail)
	r := s.r
	r.Gate, r.Run, r.WorkDir, r.Version, r.SecondOpinion, r.Host.Image, r.Inputs.SHA = attack, attack, attack, attack, attack, attack, attack
	s.gate.Task = []byte(attack)
	s.gate.Checks = []gate.Check{{Command: gate.Command{Name: attack, Run: attack}}}
	r.Steps = nil
	s.step(gate.WorkRoom, gate.KindRed, attack, 1, 1, attack)
	log := s.step(attack, attack, attack, 1, 1, attack)
	r.Checks = []receipt.CheckResult{{Name: attack, Outcome: attack, Detail: attack, Log: log}}
	r.Reasons = []gate.Reason{{Code: attack, Message: attack, Hint: attack, Log: log}}
	r.Warnings = r.Reasons
	r.Rules = []receipt.Rule{{Name: attack, Code: attack, Message: attack, Hint: attack}}
	r.Denied = []gate.Connection{{Phase: attack, Host: attack, Why: attack, Fix: attack}}
	r.Drift = []receipt.Drift{{Key: attack, Baseline: attack, Room: attack}}
	r.Teardown = receipt.Teardown{Actions: []receipt.Action{{What: attack, Detail: attack}}, Left: []receipt.Left{{What: attack, ID: attack, Remove: attack}}}
	s.trace(shell(attack), gate.TraceStep{Source: attack, Tool: attack, Text: attack, Banned: attack})
	s.put(receipt.FilePatch, "diff --git "+strings.ReplaceAll(attack, "\n", " ")+"\n@@ -1 +1 @@\n"+attack)
	s.put(receipt.FileSent, attack)
	return s
}

var ciCommand = regexp.MustCompile(`(?im)^\s*::.*::|##[a-z]*\[`)

// assertInert fails if a terminal or a CI system would obey any of text.
func assertInert(t *testing.T, what, text string) {
	t.Helper()
	if found := ciCommand.FindString(text); found != "" {
		t.Errorf("%s holds the CI command %q", what, found)
	}
	obeyed := func(r rune) bool { return r != '\n' && r != '\t' && unicode.IsControl(r) || r == '\u202e' }
	if i := strings.IndexFunc(text, obeyed); i >= 0 || !utf8.ValidString(text) {
		t.Errorf("%s holds a control character or a stray byte: %.40q", what, text[max(i, 0):])
	}
	if !strings.Contains(text, "task.complete") {
		t.Errorf("%s lost the hostile text", what)
	}
}

func assertHas(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}
