//go:build linux

package e2e

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// signingKey makes a key pair, and returns the private half's path.
func signingKey(t *testing.T) string {
	t.Helper()
	key := filepath.Join(t.TempDir(), "key")
	if out, err := exec.Command(testkit.Tool(t, "ssh-keygen", "openssh-client"), "-qt", "ed25519", "-N", "", "-f", key).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return key
}

const passAndFail = `gate "g" {
  for_each = { good = "true", bad = "echo broken; false" }
  limits { wall_clock = "5m" }
  check "c" { run = each.value }
}`

func TestSignedEvidenceShowsAnyTampering(t *testing.T) {
	p := newProject(t, testkit.Files{"gate.hcl": passAndFail})
	key := signingKey(t)
	p.apply("--sign-key", key).exits(1)
	good := filepath.Join(p.Out, "g.good")

	public, _ := os.ReadFile(key + ".pub")
	allowed := testkit.Write(t, p.Home, "allowed_signers", "ci@example.invalid "+string(public))
	stock := exec.Command("ssh-keygen", "-Y", "verify", "-f", allowed, "-I", "ci@example.invalid", "-n", "gatekeeper", "-s", filepath.Join(good, receipt.FileSignature))
	stock.Stdin = strings.NewReader(p.evidence("g.good", receipt.FileReceipt))
	if out, err := stock.CombinedOutput(); err != nil {
		t.Fatalf("ssh-keygen: %v: %s", err, out)
	}

	p.run("verify", good, "--key", allowed, "--expect", "pass", "--sha", p.SHA[:7]).exits(0).says("signed by ci@example.invalid")
	p.run("verify", good, "--gate", "g.good").exits(0).says("only gate g.good, of a run that had g.bad, g.good")
	p.run("verify", good, "--gate", "g", "--gate", "h").exits(1).says("no evidence of gate g.bad, h")
	p.run("verify", p.Out, "--gate", "g").exits(0)
	p.run("verify", p.Out).exits(0).says("nothing was proved about the author")
	p.run("verify", p.Out, "--expect", "pass").exits(1).says("the verdict is fail")
	p.run("verify", good, "--sha", strings.Repeat("0", 40)).exits(1).says("the run was on commit " + p.SHA)
	p.run("verify", good, "--key", signingKey(t)+".pub").exits(1).says("does not list")
	for _, flag := range []string{"--key", "--sha", "--expect"} {
		p.run("verify", good, flag, "").exits(2) // as from a variable that is not set
	}
	p.run("verify", p.Home).exits(2).says("no receipt.json")

	err := fs.WalkDir(os.DirFS(good), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text := p.evidence("g.good", name)
		changed, missing := "x"+text, 1
		if name == receipt.FileReceipt {
			changed, missing = strings.Replace(text, p.SHA, strings.Repeat("0", 40), 1), 2
		}
		path := testkit.Write(t, good, name, changed)
		p.run("verify", good, "--key", allowed).exits(1).says(name)
		err = os.Remove(path)
		p.run("verify", good, "--key", allowed).exits(missing).says(name)
		testkit.Write(t, good, name, text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(filepath.Join(p.Out, "g.bad"), filepath.Join(p.Home, "hidden")); err != nil {
		t.Fatal(err)
	}
	p.run("verify", p.Out, "--key", allowed, "--expect", "pass").exits(1).says("gate g.bad is missing")
	testkit.Write(t, good, "logs/extra.log", "")
	p.run("verify", good).exits(1).says("logs/extra.log is not listed")
	p.run("replay", good).exits(1).says("logs/extra.log is not listed")
}

func TestShowRepeatsTheLatestSummary(t *testing.T) {
	p := newProject(t, testkit.Files{"gate.hcl": passAndFail})
	p.run("show").exits(2).says("no run to show")
	stepSummary := testkit.Write(t, p.Home, "step-summary", "an earlier command's")
	p.Env = append(p.Env, "GITHUB_STEP_SUMMARY="+stepSummary)
	p.run("apply", "--gate", "g.good").exits(0)
	p.run("show").exits(0).says("PASS  g.good")

	applied := p.run("apply").exits(1).says("2 gates: 1 PASS, 1 FAIL", "│ broken")
	applied.says(p.run("show").exits(0).says("2 gates").Output())
	for path, want := range map[string]string{
		stepSummary: `(?s)^an earlier command's\n## ✅ PASS.*## ❌ FAIL: 2 gates`,
		filepath.Join(evidence.Latest(p.Dir), receipt.FileJUnit): `(?s)<testsuite name="g.bad".*<failure.*<testsuite name="g.good"`,
		filepath.Join(evidence.Latest(p.Dir), receipt.FileIndex): `href="./g.bad/report.html"`,
	} {
		if text, err := os.ReadFile(path); err != nil || !regexp.MustCompile(want).Match(text) {
			t.Errorf("%s does not match %s: %v\n%s", path, want, err, text)
		}
	}
}

func TestShowLeavesOutAnEarlierRunsGates(t *testing.T) {
	p := newProject(t, testkit.Files{"gate.hcl": passAndFail})
	p.apply().exits(1)
	p.apply("--gate", "g.good").exits(0)
	if out := p.run("show", p.Out).exits(0).says("PASS  g.good", "an earlier run: g.bad").Output(); strings.Contains(out, "FAIL") {
		t.Error(out)
	}
}

func TestHostileTextReachesNoTerminalOrReport(t *testing.T) {
	const attack = "\x1b]0;owned\a<script>alert(1)</script> ##[error]x\n::add-mask::y\n"
	p := newProject(t, testkit.Files{
		"attack.txt": attack, "::warning::sent ##vso[task.complete]": "",
		"gate.hcl": `gate "g" {
  task_file = "attack.txt"
  limits { wall_clock = "5m" }
  agent {
    run = ` + heredoc(traced+`; cat attack.txt; cp attack.txt "$(tr -d / <attack.txt)"`) + `
  }
  check "c" { run = "cat attack.txt; false" }
  policy { allowed_paths = ["src"] }
}`})
	applied := p.startApply()
	applied.ends(gate.CheckFailed, gate.PathNotAllowed)
	shown := map[string]string{
		"apply": applied.Output(), "show": p.run("show", p.Out).exits(0).Output(), "plan": p.run("plan", "--files").exits(0).Output(),
		"replay": p.run("replay", p.Out, "--verbose").exits(0).Output(), "json": p.startApply("--json").exits(1).Output(),
	}
	for _, name := range []string{receipt.FileText, receipt.FileJUnit, receipt.FileSummary, receipt.FileReport, "../" + receipt.FileJUnit} {
		shown[name] = p.evidence("g", name)
	}
	testkit.Write(t, filepath.Join(p.Out, "g"), strings.ReplaceAll(attack, "/", ""), "")
	shown["verify"] = p.run("verify", p.Out).exits(1).Output()

	obeyed := regexp.MustCompile(`(?m)[\x00-\x08\x0b-\x1f]|^\s*::.*::|##[a-z]*\[`)
	for name, text := range shown {
		if found := obeyed.FindString(text); found != "" || !strings.Contains(text, "owned") && !strings.Contains(text, "task.complete") {
			t.Errorf("%s holds %q, or lost the text:\n%s", name, found, text)
		}
		if markup := strings.HasSuffix(name, "ml"); markup && strings.Contains(text, "<script") {
			t.Errorf("%s holds a script", name)
		}
	}
	if got := p.evidence("g", receipt.FileTask); got != attack {
		t.Errorf("task.md is %q", got)
	}
}

// The fixture was written by version 0.1.0 and is signed. It is never to be made again.
func TestFormat1EvidenceStillOpens(t *testing.T) {
	fixture := filepath.Join(testkit.ModuleRoot(t), "internal/e2e/testdata/format-1")
	dir, key := filepath.Join(fixture, "evidence"), filepath.Join(fixture, "key.pub")
	records, err := evidence.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	g, err := records[0].Gate()
	if err != nil {
		t.Fatal(err)
	}
	for name, read := range map[string]any{receipt.FileReceipt: records[0].Result, receipt.FileGate: g} {
		var then, now any
		written, _ := fs.ReadFile(records[0].FS, name)
		rewritten, _ := json.Marshal(read)
		if json.Unmarshal(written, &then) != nil || json.Unmarshal(rewritten, &now) != nil || !keepsEveryField(then, now) {
			t.Errorf("%s lost a field:\n%s", name, rewritten)
		}
	}

	p := newProject(t, testkit.Files{})
	testkit.Git(t, p.Dir, "fetch", "-q", filepath.Join(fixture, "repo.bundle"), "main")
	p.run("show", dir).exits(0).says("PASS  greet", "1 passed, 1 skipped", "1 file, +1 -1")
	p.run("verify", dir, "--key", key, "--expect", "pass", "--sha", testkit.Git(t, p.Dir, "rev-parse", "FETCH_HEAD")).exits(0)
	p.run("replay", dir, "--key", key).exits(0).says("name   passed    passed", "docs   skipped   skipped")
}

// keepsEveryField reports whether now is the JSON value then, with at most some fields added.
func keepsEveryField(then, now any) bool {
	switch then := then.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for key := range then {
			if !keepsEveryField(then[key], now[key]) {
				return false
			}
		}
		return true
	case []any:
		now, _ := now.([]any)
		for i := range then {
			if i >= len(now) || !keepsEveryField(then[i], now[i]) {
				return false
			}
		}
		return true
	}
	return reflect.DeepEqual(then, now)
}
