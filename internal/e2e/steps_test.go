//go:build linux

package e2e

import (
	"encoding/base64"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

const stepSecret = "s3cret/of+a step"

func replays(t *testing.T, p *project, _ *receipt.Result) {
	t.Helper()
	p.run("replay", filepath.Join(p.Out, "g")).exits(0)
}

func TestAStepHasItsOwnFolderAndVariables(t *testing.T) {
	testkit.Tool(t, "node", "nodejs")
	const nodeTest = `require("node:test")("fixed", () => require("node:assert").equal(require("./app.js"), process.env.WANT))` + "\n"
	tell(t,
		story{name: "for it alone", files: testkit.Files{"web/a b/x": ""},
			more: "source { dir = \"web\" }\nenv { set = { A = \"gate\", B = \"gate\" } }\n" +
				hclCommand("setup", "s", `test -e x; test $A = setup; mkdir ../made; echo C=exported >>$GATE_ENV`, `dir = "a b"`, `env = { A = "setup", ONLY = "1" }`),
			checks: hclCheck(`test $A$B$C$ONLY = 'gategate$B'; echo '<testsuite><testcase name="n"/></testsuite>' >r.xml`, `dir = "made"`, `env = { C = "$B" }`, `junit = "r.xml"`) +
				hclCommand("check", "next", `test -e made/r.xml; test $C = exported`),
			then: func(t *testing.T, p *project, r *receipt.Result) {
				p.run("plan").exits(0).says("in a b", "env A, ONLY")
				replays(t, p, r)
			}},
		story{name: "a folder that is not there", checks: hclCheck("true", `dir = "nowhere"`), want: because(gate.CheckFailed), says: []string{"src/nowhere"}},
		story{name: "is not red", agent: goodAgent + "mkdir new; touch new/x", checks: hclCheck("true", `dir = "new"`, "red_before = true"), want: because(gate.NotRed)},
		story{name: "a tests block", files: testkit.Files{"web/app.js": "module.exports = 'broken'\n", "web/app.test.js": nodeTest, "other.test.js": "throw 1\n"},
			change: testkit.Files{"web/app.js": "module.exports = 'fixed'\n"},
			checks: "tests \"unit\" {\nframework = \"node\"\ndir = \"web\"\nenv = { WANT = \"fixed\" }\nred_before = true\n}\n",
			then: func(t *testing.T, _ *project, r *receipt.Result) {
				if !slices.Contains(r.Proof, "canary") {
					t.Errorf("the proof is %v, with the warnings %v", r.Proof, r.Warnings)
				}
			}},
		story{name: "a kept cache depends on them", files: testkit.Files{"web/lock": "v1\n"}, env: []string{"GATEKEEPER_CACHE=" + t.TempDir()},
			checks: hclCheck(`test "$(cat web/deps/mode)" = "$WANT"`, `env = { WANT = "a" }`),
			more: hclCommand("setup", "s", "mkdir deps; echo $MODE | tee deps/mode >install.log", `dir = "web"`, `env = { MODE = "a" }`, `artifacts = ["*.log"]`,
				"cache {\nkey = [\"lock\"]\npaths = [\"deps\"]\nkeep = \"1h\"\n}"),
			then: func(t *testing.T, p *project, r *receipt.Result) {
				evidenceHolds("artifacts/proof-setup-s/install.log", "a")(t, p, r)
				setsUp("proof:s*")(t, p, p.apply().ends())
				text, _ := os.ReadFile(filepath.Join(p.Dir, "gate.hcl"))
				testkit.Write(t, p.Dir, "gate.hcl", strings.ReplaceAll(string(text), `= "a"`, `= "b"`))
				setsUp("proof:s")(t, p, p.apply().ends())
			}},
		story{name: "a secret under another name", env: []string{"TOKEN=" + stepSecret}, want: because(gate.BadConfig), says: []string{"holds the value of TOKEN"},
			more: hclCommand("setup", "s", "true", `secrets = ["TOKEN"]`), checks: hclCheck("true", `env = { OTHER = "Bearer `+stepSecret+`" }`),
			then: evidenceHolds(receipt.FileGate, `"OTHER": "***"`)},
	)
}

// artifactsAre requires just these files among the artifacts, in evidence that verifies.
func artifactsAre(want ...string) func(*testing.T, *project, *receipt.Result) {
	return func(t *testing.T, p *project, r *receipt.Result) {
		t.Helper()
		var got []string
		for _, name := range slices.Sorted(maps.Keys(r.Files)) {
			if name, ok := strings.CutPrefix(name, "artifacts/"); ok {
				got = append(got, name)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("the artifacts are\n%q, want\n%q", got, want)
		}
		if r.Verdict == gate.Pass {
			p.run("verify", p.Out).exits(0)
		}
	}
}

func inTurn(checks ...func(*testing.T, *project, *receipt.Result)) func(*testing.T, *project, *receipt.Result) {
	return func(t *testing.T, p *project, r *receipt.Result) {
		t.Helper()
		for _, check := range checks {
			check(t, p, r)
		}
	}
}

func TestArtifactsAreKeptHoweverAStepEnds(t *testing.T) {
	const writes, log = "echo so far >run.log\n", `artifacts = ["*.log"]`
	kept := inTurn(artifactsAre("proof-check-unit/run.log"), evidenceHolds("artifacts/proof-check-unit/run.log", "so far"))
	tell(t,
		story{name: "it fails", checks: hclCheck(writes+"false", log), want: because(gate.CheckFailed), says: []string{"artifacts/proof-check-unit"}, then: kept},
		story{name: "it times out", checks: hclCheck(writes+hangs, log, `timeout = "2s"`), want: because(gate.CheckFailed), then: kept},
		story{name: "the wall clock runs out", limits: `wall_clock = "6s"`, checks: hclCheck(writes+hangs, log), want: because(gate.WallClock), then: kept},
		story{name: "in every room", agent: goodAgent, files: testkit.Files{"web/x": ""},
			more:   hclCommand("setup", "s", "mkdir -p ~/logs/deep; touch ~/logs/deep/a ~/not /tmp/b.txt /tmp/not 'c[1]' c1", `dir = "web"`, `artifacts = ["~/logs/", "/tmp/*.txt", "c[1]", "none"]`),
			checks: hclCheck(writes+isFixed, `artifacts = ["**/*.log", "run.log"]`, "red_before = true"),
			then: inTurn(artifactsAre("proof-check-unit/run.log", "proof-setup-s/_home/logs/deep/a", "proof-setup-s/_tmp/b.txt", "proof-setup-s/c[1]",
				"work-red-unit/run.log", "work-setup-s/_home/logs/deep/a", "work-setup-s/_tmp/b.txt", "work-setup-s/c[1]"),
				func(t *testing.T, p *project, r *receipt.Result) {
					p.run("plan").exits(0).says("keeps **/*.log, run.log")
					replays(t, p, r)
					p.apply().ends() // into the same folder
				})},
	)
}

func TestArtifactsHoldOnlyWhatMayBeKept(t *testing.T) {
	const all = `artifacts = ["out", "etc/*"]`
	tell(t,
		story{name: "links, special files and odd names",
			checks: hclCheck(`mkdir -p out/.git out/locked; ln -s /etc etc; cd out; ln -s /etc/passwd link; ln -s /etc folder; mkfifo fifo
				touch .git/config locked/x $'new\nline' $'not\xffutf8' 'é x'; chmod 0 locked; deep=$(printf 'd/%.0s' {1..120}); mkdir -p $deep; touch $deep/x`, all),
			then: inTurn(artifactsAre("proof-check-unit/out/new_line", "proof-check-unit/out/not_utf8", "proof-check-unit/out/é x"),
				warnsOf(gate.ArtifactsLost, "its path is too long"), warnsOf(gate.ArtifactsLost, "out/fifo (it is a link or a special file)"))},
		story{name: "secrets", env: []string{"TOKEN=" + stepSecret},
			checks: hclCheck(`mkdir out; cd out; echo "é $TOKEN" >text; printf 'user:%s' "$TOKEN" | base64 >encoded
				printf '\0%s' "$TOKEN" >nul; printf '%s\xff' "$TOKEN" >other; printf '\0\xff' >clean; mkdir s3cret; touch "$TOKEN.txt"`, all, `secrets = ["TOKEN"]`),
			then: inTurn(artifactsAre("proof-check-unit/out/***.txt", "proof-check-unit/out/clean", "proof-check-unit/out/encoded", "proof-check-unit/out/text"),
				evidenceHolds("artifacts/proof-check-unit/out/text", "é ***\n", "artifacts/proof-check-unit/out/clean", "\x00\xff", "artifacts/proof-check-unit/out/encoded", "dXNlcjp***"),
				warnsOf(gate.ArtifactsLost, "out/nul (withheld"))},
		story{name: "the limit", checks: hclCheck("mkdir out; truncate -s 256M out/b; echo >out/a; echo >out/c", all),
			then: inTurn(artifactsAre("proof-check-unit/out/a", "proof-check-unit/out/c"), warnsOf(gate.ArtifactsLost, "out/b (a gate keeps at most 256 MiB)"))},
		story{name: "the limit covers every step", more: hclCommand("setup", "s", "echo >first", `artifacts = ["first"]`), checks: hclCheck("mkdir out; truncate -s 256M out/b", all),
			then: artifactsAre("proof-setup-s/first")},
	)
}

func TestAnEncodedSecretIsMaskedAndFailsAPatch(t *testing.T) {
	env := []string{"TOKEN=" + stepSecret}
	tell(t,
		story{name: "in a log", env: env, checks: hclCheck(`printf '%055d%s' 0 "$TOKEN" | base64; t=${TOKEN//+/%2B}; echo "?t=${t// /%20}"`, `secrets = ["TOKEN"]`),
			then: evidenceHolds("logs/proof-check-unit.log", "MDAwMH***", "logs/proof-check-unit.log", "?t=***\n")},
		story{name: "in a patch", env: env, agent: goodAgent + `echo "token: $(printf %s "$TOKEN" | base64)" >secret.yaml`, want: because(gate.SecretInPatch),
			then: func(t *testing.T, p *project, _ *receipt.Result) {
				if strings.Contains(p.evidence("g", receipt.FilePatch), base64.StdEncoding.EncodeToString([]byte(stepSecret))) {
					t.Error("the patch was kept")
				}
			}},
	)
}
