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

func TestACommandHasItsOwnFolderVariablesAndArtifacts(t *testing.T) {
	const own = `dir = "./web/";env = { A = 1, PATH = "/bin" };artifacts = ["out/**", "~/.npm/_logs/", "/tmp/*.log"];`
	g := load(t, inGate(strings.ReplaceAll(`setup "s" {;run = "x";`+own+"};", ";", "\n")+testsBlock("t", anyRunner+own))).Gates[0]
	for _, c := range []gate.Command{g.Setups[0], g.Checks[0].Command} {
		equal(t, "dir", c.Dir, "web")
		equal(t, "env", c.Env, map[string]string{"A": "1", "PATH": "/bin"})
		equal(t, "artifacts", c.Artifacts, []string{"out/**", "~/.npm/_logs/", "/tmp/*.log"})
	}
}

func TestMistakesInACommand(t *testing.T) {
	cases := map[string]string{}
	for line, want := range map[string]string{
		`dir = "../a"`:                       "stays inside the checkout",
		`dir = "/tmp"`:                       "stays inside the checkout",
		`env = { HCLOUD_TOKEN = "a" }`:       "never reaches a room",
		`env = { SSH_AUTH_SOCK = "a" }`:      "never reaches a room",
		`env = { https_proxy = "a" }`:        "is set by gatekeeper",
		`env = { "A=B" = "a" }`:              "is not the name of",
		`env = { T = "a" };secrets = ["T"]`:  "also in secrets",
		`artifacts = ["/etc/passwd"]`:        "must be in the checkout",
		`artifacts = ["/tmp/../etc/passwd"]`: "must be in the checkout",
		`artifacts = ["/tmpx"]`:              "must be in the checkout",
		`artifacts = ["~/../a"]`:             "must be in the checkout",
		`artifacts = ["~root/a"]`:            "must be in the checkout",
		`artifacts = ["../a"]`:               "must be in the checkout",
		`artifacts = [".git/config"]`:        "must be in the checkout",
		`artifacts = [""]`:                   "must be in the checkout",
		`artifacts = ["a", "!a/b"]`:          "cannot take files back",
		`artifacts = ["a["]`:                 "not a valid glob",
	} {
		cases[testsBlock("t", anyRunner+line)] = want
	}
	wantOneError(t, cases)
}
