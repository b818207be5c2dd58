//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

func onlyRulesFail(want ...string) func(*testing.T, *project, *receipt.Result) {
	return func(t *testing.T, _ *project, r *receipt.Result) {
		t.Helper()
		var got []string
		for _, rule := range r.Rules {
			if !rule.Passed {
				got = append(got, rule.Name)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("the rules that failed are %q, want %q: %+v", got, want, r.Rules)
		}
	}
}

func TestPathRules(t *testing.T) {
	tell(t,
		story{name: "a conftest.py that makes every test pass", agent: traced + "; echo 'exit 0' > conftest.py", policy: `allowed_paths = ["app.txt"]`,
			checks: hclCheck("test ! -f conftest.py || source conftest.py; "+isFixed, "red_before = true"),
			want:   because(gate.PathNotAllowed), says: []string{"conftest.py"}, then: checksEnd(receipt.CheckPassed)},
		story{name: "allowed_paths starts at the root", agent: goodAgent + "mkdir -p src .github/src; touch src/x .github/src/x",
			policy: `allowed_paths = ["app.txt", "src"]`, want: because(gate.PathNotAllowed), says: []string{`touches ".github/src/x",`}},
		story{name: "both ends of a rename", files: testkit.Files{"tests/t": "a test\n"}, agent: goodAgent + "mkdir src; git mv tests/t src/t",
			policy: `allowed_paths = ["app.txt", "src"]`, want: because(gate.PathNotAllowed), says: []string{`"tests/t"`}},
		story{name: "a mode alone", files: testkit.Files{"t": ""}, agent: goodAgent + "chmod +x t", policy: `allowed_paths = ["app.txt"]`, want: because(gate.PathNotAllowed)},
		story{name: "an empty allowlist", change: fixedApp, policy: "allowed_paths = []", want: because(gate.PathNotAllowed)},
		story{name: "forbidden_paths", change: testkit.Files{"app.txt": "fixed\n", "db/migrations/1": ""}, policy: `forbidden_paths = ["migrations/"]`,
			want: because(gate.PathForbidden), then: onlyRulesFail("forbidden_paths")},
		story{name: "the gate file and what it reads", files: testkit.Files{"limit": "5"}, agent: goodAgent + "echo >> gate.hcl; rm limit",
			limits: `steps = tonumber(file("limit"))`, want: because(gate.PathForbidden), says: []string{`"gate.hcl", "limit"`}},
		story{name: "identity_files", agent: goodAgent + "mkdir .aws; touch .aws/config .env.example a.pem", want: because(gate.IdentityFile), says: []string{`".aws/config", "a.pem",`}},
		story{name: "identity_files replaced", agent: goodAgent + "touch a.pem a.key", policy: `identity_files = ["*.key"]`, want: because(gate.IdentityFile), says: []string{`changes "a.key",`}},
		story{name: "ignore_paths", files: testkit.Files{".gitignore": "*.log\n"}, policy: `allowed_paths = ["app.txt"]`,
			agent: goodAgent + "mkdir -p a/__pycache__ node_modules; touch a/__pycache__/x node_modules/x.pem x.log"},
		story{name: "ignore_paths hides no tracked file", files: testkit.Files{"vendor/x": ""}, agent: goodAgent + "echo 1 | tee vendor/x vendor/new",
			policy: "allowed_paths = [\"app.txt\"]\nignore_paths = [\"vendor/\"]", want: because(gate.PathNotAllowed), says: []string{`touches "vendor/x",`}},
		story{name: "require_change", agent: goodAgent + "git checkout app.txt", checks: hclCheck("true"), want: because(gate.NoChange)},
		story{name: "require_change of a patch", change: testkit.Files{}, checks: hclCheck("true"), want: because(gate.NoChange)},
		story{name: "require_change off", agent: traced, checks: hclCheck("true"), policy: "require_change = false"},
		story{name: "sandbox_path", agent: goodAgent + "pwd > where", want: because(gate.SandboxPath), says: []string{`"where"`}},
		story{name: "sandbox_path in a link", agent: goodAgent + `ln -s "$HOME/x" where`, want: because(gate.SandboxPath)},
		story{name: "sandbox_path behind an attribute", files: testkit.Files{".gitattributes": "* -diff\n"}, agent: goodAgent + "pwd > where", want: because(gate.SandboxPath)},
		story{name: "allow_sandbox_paths", agent: goodAgent + "pwd > where", policy: "allow_sandbox_paths = true"},
	)
}

func TestTraceRules(t *testing.T) {
	const optional = "require_trace = false"
	tell(t,
		story{name: "no trace", agent: fixApp, want: because(gate.NoTrace), says: []string{"TRACE_PATH"}},
		story{name: "one bad line", agent: goodAgent + `echo done >>"$TRACE_PATH"`, want: because(gate.NoTrace), says: []string{"line 2"}},
		story{name: "require_trace off", agent: fixApp + `echo done >>"$TRACE_PATH"`, policy: optional},
		story{name: "as saved on Windows", agent: fixApp + `printf '\xef\xbb\xbf{"tool":"a"}\r\n\r\n{"tool":"b"}' >"$TRACE_PATH"`, more: hclAssert("two", "trace.steps == 2")},
		story{name: "rewritten at each step", more: hclAssert("three", "trace.steps == 3"),
			agent: fixApp + `for n in 1 2 3; do : >"$TRACE_PATH"; sleep 0.05; seq -f '{"tool":"t%g"}' $n >"$TRACE_PATH"; sleep 0.05; done`},
		story{name: "banned, and stopped at once", agent: talkingAgent + tracesCommand("cd x && /usr/bin/aws --profile p sts get-caller-identity") + hangs,
			want: because(gate.BannedCommand), says: []string{"aws sts"}, then: keepsTheWork},
		story{name: "banned as the last act", agent: fixApp + tracesCommand("bash -c 'ssh-add -l'"), want: because(gate.BannedCommand), then: onlyRulesFail("banned_commands")},
		story{name: "banned in a bad line", agent: fixApp + `echo 'ran ssh-add' >>"$TRACE_PATH"`, policy: optional, want: because(gate.BannedCommand)},
		story{name: "only mentioned", agent: fixApp + tracesCommand("grep ssh-add README")},
		story{name: "banned_commands replaced", agent: fixApp + tracesCommand("ssh-add") + tracesCommand("git push"), policy: `banned_commands = ["git push"]`,
			want: because(gate.BannedCommand), says: []string{"step 2"}},
	)
}

func TestServerRule(t *testing.T) {
	testkit.Tool(t, "perl", "perl-base")
	const serves = `perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:8123", Listen => 1) or die; fork or sleep 3600'` + "\n"
	tell(t,
		story{name: "left", agent: goodAgent + serves, want: because(gate.ServerLeft), says: []string{"8123"}},
		story{name: "UDP", agent: goodAgent + strings.Replace(serves, "Listen => 1", `Proto => "udp"`, 1), want: because(gate.ServerLeft), says: []string{"port 8123"}},
		story{name: "a UDP client", agent: goodAgent + strings.Replace(serves, `8123", Listen => 1`, `0", Proto => "udp"`, 1)},
		story{name: "allowed", agent: goodAgent + serves, policy: "allow_servers = true"},
		story{name: "setup's", agent: goodAgent, more: hclCommand("setup", "db", serves)},
	)
}

func TestAssertions(t *testing.T) {
	tell(t,
		story{name: "every fact", agent: goodAgent + "echo new > b", checks: hclCheck("echo 12 passed"), then: onlyRulesFail(),
			more: hclAssert("patch", `join(",", patch.paths) == "app.txt,b" && patch.lines_added == 2 && patch.lines_deleted == 1 && can(regex("\\+fixed", patch.text))`) +
				hclAssert("trace", `trace.steps == 1 && trace.tokens == 0 && trace.commands[0] == "ls"`) +
				hclAssert("checks", `checks["unit"].passed && checks["unit"].exit_code == 0 && checks["unit"].seconds >= 0 && checks["unit"].output == "12 passed\n"`) +
				hclAssert("fingerprint", `fingerprint["user"] == "agentgate"`)},
		story{name: "false", change: fixedApp, want: because(gate.AssertFailed), says: []string{"The patch adds 1 lines."}, then: onlyRulesFail("assert.small"),
			more: "assert \"small\" {\ncondition = patch.lines_added < 1\nerror_message = \"The patch adds ${patch.lines_added} lines.\"\n}"},
		story{name: "an error", checks: hclCheck("true"), more: hclAssert("first", `patch.paths[0] != "x"`), want: because(gate.AssertFailed)},
	)
}
