package trials

import (
	"encoding/json"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

func TestBlockedTrialsAreCountedApart(t *testing.T) {
	verdicts := map[rune]gate.Verdict{'P': gate.Pass, 'F': gate.Fail, 'B': gate.Blocked}
	results := []*receipt.Result{{Gate: "no-trial", Verdict: gate.Fail}}
	cases := []struct {
		key, trials   string
		passAtN, allN Tally
	}{
		{"a", "PPP", Tally{Yes: 1}, Tally{Yes: 1}},
		{"b", "FPF", Tally{Yes: 1}, Tally{No: 1}},
		{"c", "FFF", Tally{No: 1}, Tally{No: 1}},
		{"d", "PPB", Tally{Yes: 1}, Tally{Unknown: 1}},
		{"e", "FBF", Tally{Unknown: 1}, Tally{No: 1}},
		{"f", "BBB", Tally{Unknown: 1}, Tally{Unknown: 1}},
	}
	for _, c := range cases {
		for i, letter := range c.trials {
			results = append(results, &receipt.Result{Gate: gate.TrialName("m."+c.key+".g", i+1), Group: "m.*.g", Verdict: verdicts[letter]})
		}
	}
	rates := Of(results)
	if rates.Trials != 3 || len(rates.Gates) != len(cases) || rates.Gates[5].PassRate != nil {
		t.Fatalf("got %+v", rates)
	}
	for i, c := range cases {
		if g := rates.Gates[i]; g.Key != c.key || g.PassAtN != c.passAtN || g.AllN != c.allN {
			t.Errorf("%s gives %+v", c.trials, g)
		}
	}
	const want = `[{"name":"m.*.g","passed":6,"failed":7,"blocked":5,"pass_rate":0.46153846153846156,` +
		`"pass_at_n":{"yes":3,"no":1,"unknown":2},"all_n":{"yes":1,"no":3,"unknown":2}}]`
	if got, _ := json.Marshal(rates.Groups); string(got) != want {
		t.Errorf("the groups are %s", got)
	}
	if Of(results[:1]) != nil {
		t.Error("a run without trials has rates")
	}
}
