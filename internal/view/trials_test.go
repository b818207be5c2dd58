package view

import (
	"strings"
	"testing"

	"gatekeeper/internal/gate"
)

func lookAtTrials(t *testing.T, b *browser) {
	verdicts := map[rune]gate.Verdict{'P': gate.Pass, 'F': gate.Fail, 'B': gate.Blocked}
	var runs []Run
	for _, line := range []string{
		"claude.health PPPPP", "claude.login PPFPP", "claude.timezones FPFFP",
		"codex.health PPPPB", "codex.login FFFFF", "codex.<b>timezones BBBBB", "smoke PPPPP",
	} {
		name, letters, _ := strings.Cut(line, " ")
		for i, letter := range letters {
			s := newSample(verdicts[letter])
			s.r.Gate = gate.TrialName(name, i+1)
			s.r.Teardown.Confirmed = true
			s.r.Teardown.Left = nil
			if agent, _, ok := strings.Cut(name, "."); ok {
				s.r.Group = agent + ".*"
			}
			runs = append(runs, s.run())
		}
	}
	var page strings.Builder
	if err := Index(&page, runs); err != nil {
		t.Fatal(err)
	}
	b.open(t, "/trials.html", page.String())
	assertHas(t, b.text(t, "#trials th"), "Task|claude.*|codex.*|smoke|health|login|timezones|<b>timezones|")
	assertHas(t, b.text(t, "#trials tbody tr:nth-child(2) td"), "4/5 (80%)✓✓✗✓✓|0/5 (0%)✗✗✗✗✗|")
	assertHas(t, b.text(t, "#trials tfoot td"), "11/15 (73%)|4/9 (44%)|5/5 (100%)|3/3 (100%)|1/3 (33%), 1 unknown|")
	b.look(t, "trials")
}
