package source

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gatekeeper/internal/gate"
)

// Each line is changed by setup, by the agent or by neither. Taking setup's
// changes back must then give the commit with only the agent's.
func TestChangesToOtherLinesAreToldApart(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var comparisons []comparison
	var want []string
	for range 200 {
		var commit, setup, both, agent string
		for i := range random.IntN(12) {
			line := fmt.Sprintf("@@ line %d\n", i)
			changed := "diff --git " + line + []string{"", "more " + line}[random.IntN(2)]
			bySetup, byAgent, byBoth := line, line, line
			switch random.IntN(4) {
			case 0:
				bySetup, byBoth = changed, changed
			case 1:
				byAgent, byBoth = changed, changed
			case 2:
				byAgent, byBoth = "", ""
			}
			commit, setup, both, agent = commit+line, setup+bySetup, both+byBoth, agent+byAgent
		}
		comparisons = append(comparisons, comparison{[]byte(setup), []byte(commit)}, comparison{[]byte(setup), []byte(both)})
		want = append(want, agent)
	}
	dir, _ := newRepo(t, files{"a": ""})
	hunks, err := resolve(t, dir, gate.Source{}).root.repo.compare(t.Context(), comparisons)
	must(t, err)
	for i := range want {
		all, apart := combine(hunks[2*i], hunks[2*i+1])
		if got := applyHunks(comparisons[2*i].from, all); !apart || string(got) != want[i] {
			t.Fatalf("got %q (apart: %v), want %q", got, apart, want[i])
		}
	}
}
