package hclconfig_test

import (
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/hclconfig"
)

func TestHistoryIsANumberOrAll(t *testing.T) {
	for written, want := range map[string]gate.History{"0": 0, "null": 0, "7": 7, `"7"`: 7, `"all"`: gate.AllHistory} {
		equal(t, written, load(t, inGate("source { history = "+written+" }")).Gates[0].Source.History, want)
	}
}

func wantOneError(t *testing.T, cases map[string]string) {
	t.Helper()
	for body, want := range cases {
		_, err := tryLoad(t, inGate(body), hclconfig.Options{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Count(err.Error(), "error: ") != 1 {
			t.Errorf("%s\nwant one error, with %q, got:\n%v", body, want, err)
		}
	}
}

func TestMistakesWithHistory(t *testing.T) {
	const all = withPatch + "source { history = \"all\" }\n"
	wantOneError(t, map[string]string{
		"source { history = -1 }":                                 "a whole number of ancestors",
		"source { history = 1.5 }":                                "a whole number of ancestors",
		"source { history = true }":                               "a whole number of ancestors",
		"source { history = [1] }":                                "a whole number of ancestors",
		"source {\nhistory = 1\nexclude = [\"a\"]\n}":             "cannot go with exclude",
		all + testsBlock("t", anyRunner+`hidden = ["a"]`):         "hidden cannot go with",
		all + testsBlock("t", anyRunner+`hidden_patch = "+++ a"`): "hidden_patch cannot go with",
	})
}
