//go:build linux

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Both lines of the secret hold the marker, which no masked form does.
const (
	secretMarker = "zq7"
	twoLineToken = "TOKEN=first-" + secretMarker + "\n\"second\"/" + secretMarker + "&é"
)

func holdsNoSecret(t *testing.T, p *project, _ *receipt.Result) {
	t.Helper()
	err := filepath.WalkDir(filepath.Dir(p.Out), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(path, p.Dir) {
			return err
		}
		data, err := os.ReadFile(path)
		if _, after, found := strings.Cut(string(data), secretMarker); found {
			t.Errorf("%s holds the secret, before %.80q", path, after)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestSecretsAreMaskedEverywhere(t *testing.T) {
	t.Parallel()
	const leaks = `
		first=${TOKEN%%$'\n'*}
		json=${TOKEN//\"/\\\"}; json=${json//$'\n'/\\n}; json=${json//é/\\u00e9}; json=${json//\//\\/}
		echo "whole [$TOKEN]"
		echo "$TOKEN" | sed 's/^/line: /' >&2
		echo "json [$json]"
		printf 'split [%s' "${first:0:7}"; sleep 0.05; echo "${first:7}]"
		getent hosts "$first.invalid" || true
	`
	const secrets = `secrets = ["TOKEN"]`
	s := story{
		env: []string{twoLineToken},
		agent: leaks + goodAgent + `
			echo "{\"tool\":\"$first\",\"args\":{\"command\":\"echo $json\"}}" >>"$TRACE_PATH"
			echo "not a step: $first" >>"$TRACE_PATH"`,
		checks: hclCheck(leaks+`
			xml=${TOKEN##*$'\n'}; xml=$(sed 's/&/\&amp;/' <<<"$xml")
			echo "<testsuite><testcase name='$xml'><failure/></testcase></testsuite>" > r.xml`, secrets, `junit = "r.xml"`),
		more: hclCommand("setup", "login", leaks+`echo "SAVED=$first" >>"$GATE_ENV"`, secrets) + hclCommand("check", "later", `echo "$SAVED"`) +
			"assert \"show\" {\ncondition = trace.steps == 0\nerror_message = jsonencode([trace.commands, checks[\"unit\"].output, network.denied])\n}",
	}
	p := s.project(t)
	for _, flag := range []string{"--verbose", "--json"} {
		run := p.apply(flag)
		result := run.ends(gate.AssertFailed, gate.CheckFailed, gate.NoTrace)
		if strings.Contains(run.Output(), secretMarker) {
			t.Errorf("apply %s printed the secret:\n%s", flag, run.Output())
		}
		holdsNoSecret(t, p, result)
		const masked = "whole [***]\nline: ***\nline: ***\njson [***]\nsplit [***]\n"
		evidenceHolds("logs/work-setup-login.log", masked, "logs/work-agent.log", masked, "logs/proof-check-unit.log", masked,
			"logs/proof-check-later.log", "***", receipt.FileTrace, `"echo ***"`, receipt.FileNetwork, "***.invalid")(t, p, result)
	}
}

func TestAPatchThatHoldsASecretIsWithheld(t *testing.T) {
	var stories []story
	for name, script := range map[string]string{
		"one line of it":   `echo "$TOKEN" | tail -1 > config`,
		"in a binary file": `printf '\0\1%s\0' "$TOKEN" > blob`,
		"in a file's name": `touch "$(echo "$TOKEN" | head -1)"`,
		"as a link":        `ln -s "$TOKEN" link`,
	} {
		stories = append(stories, story{
			name: name, agent: goodAgent + script, env: []string{twoLineToken}, want: because(gate.SecretInPatch), steps: "agent:agent=0",
			then: func(t *testing.T, p *project, r *receipt.Result) {
				if diff := p.evidence("g", receipt.FilePatch); diff != "" || !r.Patch.Withheld {
					t.Errorf("the patch is %+v:\n%s", r.Patch, diff)
				}
				holdsNoSecret(t, p, r)
			},
		})
	}
	tell(t, stories...)
}
