//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/model"
	"gatekeeper/internal/trials"
)

func TestTrialsEndWithPassRates(t *testing.T) {
	t.Parallel()
	m := model.Start(t, model.Turn{Text: "fixed"}, model.Turn{Text: "wrong"}, model.Turn{Text: "fixed"}, model.Turn{Status: 503}, model.Turn{Text: "fixed"})
	p := ownAgent(t, m, "ask | grep -o 'fixed\\|wrong' >a.txt", "", false, `for_each = toset(["a", "b"])`)
	p.apply("--trials", "0").exits(2).says("--trials must be from 1")
	p.apply("--trials", "2", "--resume", p.Out).exits(2).says("trials")
	out := p.apply("--trials", "2", "--parallelism", "1").exits(1).Output()
	squeezed := regexp.MustCompile(` +`).ReplaceAllString(out, " ")
	if want := "g.a 1/2 (50%) yes no 0\n g.b 1/1 (100%) yes unknown 1\n g.* 2/3 (67%) 2/2 (100%) 0/2 (0%), 1 unknown 1\n"; !strings.HasSuffix(squeezed, want) {
		t.Errorf("the summary ends otherwise:\n%s", out)
	}
	p.run("verify", p.Out, "--config", "gate.hcl", "--gate", "g.a").exits(0)
	p.run("replay", filepath.Join(p.Out, "g.a@1")).exits(0)

	lines := strings.Split(strings.TrimSpace(p.run("apply", "--resume", p.Out, "--json").exits(1).Stdout.String()), "\n")
	for _, data := range []string{lines[len(lines)-1], p.evidence(".", receipt.FileTrials)} {
		var rates trials.Rates
		if err := json.Unmarshal([]byte(data), &rates); err != nil || *rates.Groups[0].PassRate != 0.75 || rates.Gates[1].AllN.Yes != 1 {
			t.Errorf("%v: %s", err, data)
		}
	}
	for _, file := range []string{receipt.FileSummary, receipt.FileIndex} {
		if report := p.evidence(".", file); !strings.Contains(report, "3/4 (75%)") {
			t.Errorf("%s is:\n%s", file, report)
		}
	}
	if err := os.RemoveAll(filepath.Join(p.Out, gate.TrialName("g.a", 2))); err != nil {
		t.Fatal(err)
	}
	p.run("verify", p.Out, "--expect", "pass").exits(1).says("g.a@2 is missing")
}

func TestASharedHostLivesLongEnoughForEveryTrial(t *testing.T) {
	t.Parallel()
	const host = "host \"local\" \"h\" {\nshared = true\n%s\n}\n"
	for setting, want := range map[string]string{"": "45m", `max_lifetime = "35m"`: "35m"} {
		p := newProject(t, testkit.Files{"gate.hcl": fmt.Sprintf(host, setting) + story{checks: hclCheck("true")}.hcl("g")})
		p.apply("--trials", "2").exits(0)
		if recorded := p.evidence("g@2", receipt.FileGate); !strings.Contains(recorded, fmt.Sprintf(`"max_lifetime": %q`, want)) {
			t.Errorf("want a lifetime of %s:\n%s", want, recorded)
		}
	}
}
