package fingerprint

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

func parse(t *testing.T, text string) Fingerprint {
	t.Helper()
	f, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v:\n%s", err, text)
	}
	return f
}

func TestScript(t *testing.T) {
	dir, bin := filepath.Join(t.TempDir(), "é x"), t.TempDir()
	testkit.Write(t, dir, "go.sum", "abc")
	testkit.Write(t, dir, "yarn.lock", "")
	for _, tool := range []string{"uname", "date", "getconf", "sha256sum", "shasum", "sw_vers"} {
		if path, err := exec.LookPath(tool); err == nil {
			if err := os.Symlink(path, filepath.Join(bin, tool)); err != nil {
				t.Fatal(err)
			}
		}
	}
	for tool, body := range map[string]string{
		"python3": "echo no such version >&2; exit 1", // as a version manager's shim does
		"go":      `[ "$GOTOOLCHAIN" = local ] && echo go1.99.1`,
	} {
		if err := os.Chmod(testkit.Write(t, bin, tool, "#!/bin/sh\n"+body), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	const role = `it's $(not) run`
	cmd := exec.Command(testkit.Tool(t, "bash", "bash"), "-e", "-o", "pipefail", "-c", Script(role))
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + bin, "USER=me", "TOKEN=hunter2\nLEAK=1", "TZ=Asia/Tokyo"}
	out, err := cmd.CombinedOutput()
	if err != nil || strings.Contains(string(out), "hunter2") {
		t.Fatalf("%v:\n%s", err, out)
	}
	f := parse(t, string(out))
	for key, want := range map[string]string{
		"role": role, "user": "me", "python": "missing", "node": "missing", "go": "1.99.1", "env_keys": "PATH,TOKEN,TZ,USER",
		"lock_go.sum":    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
		"lock_yarn.lock": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
	} {
		if f[key] != want {
			t.Errorf("%s is %q, want %q", key, f[key], want)
		}
	}
	for _, key := range []string{"pwd", "uid", "uname", "arch", "kernel", "os", "libc"} {
		if f.value(key) == missing {
			t.Errorf("no %s", key)
		}
	}
	if taken, err := time.Parse(time.RFC3339, f["date_utc"]); err != nil || time.Since(taken).Abs() > time.Hour {
		t.Errorf("date_utc is %q", f["date_utc"])
	}
}

func TestParseReadsAFileHoweverItWasSaved(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOfN(rapid.StringMatching(`[a-z][a-z_.-]{0,8}`), rapid.StringMatching(`([é#=a-z]( ?[=a-z]){0,8})?`), 1, 6).Draw(t, "keys")
		end := rapid.SampledFrom([]string{"\n", "\r\n", "\r", " \n\n", "\n# note\n"}).Draw(t, "end")
		var lines []string
		for _, key := range slices.Sorted(maps.Keys(want)) {
			lines = append(lines, key+rapid.SampledFrom([]string{"=", " = "}).Draw(t, "equals")+want[key])
		}
		text := rapid.SampledFrom([]string{"", "\uFEFF"}).Draw(t, "bom") + strings.Join(lines, end)
		if got, err := Parse([]byte(text)); err != nil || !maps.Equal(got, want) {
			t.Fatalf("%q reads as %v, %v", text, got, err)
		}
	})
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":                      "no key=value",
		"a=1\nhunter2\n":                   "line 2 is not",
		"a=1\n=hunter2\n":                  "line 2 is not",
		"a=1\n\na=hunter2\n":               `line 3 gives "a" a second value`,
		strings.Repeat("a=1\n", MaxSize/2): "larger than 1 MiB",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}

func TestJudge(t *testing.T) {
	const room = "role=proof\nuname=Linux\narch=x86_64\npython=3.11.2\nnode=missing\ngo=1.26.1\nkernel=6.1\nlock_go.sum=aa\nenv_keys=HOME,KNOWN\n"
	edit := func(pairs ...string) []byte { return []byte(strings.NewReplacer(pairs...).Replace(room)) }
	type rule = gate.FingerprintRule
	for name, c := range map[string]struct {
		rule          rule
		changed       []string
		reason, warns string
	}{
		"another moment": {rule: rule{BaselineText: edit("proof", "local", "HOME", "EDITOR")}},
		"another script": {rule: rule{BaselineText: edit("x86_64", "amd64", "3.11.2", "Python 3.11.2",
			"1.26.1", "go version go1.26.1 linux/amd64", "node=missing", "hostname=box")}},
		"required":              {rule: rule{BaselineText: edit("3.11.2", "3.12.0")}, reason: "python is 3.11.2 in the proof room and 3.12.0"},
		"not required":          {rule: rule{BaselineText: edit("6.1", "6.9")}, warns: "kernel"},
		"a list replaces":       {rule: rule{BaselineText: edit("6.1", "6.9", "Linux", "Darwin"), Require: []string{"kernel"}}, reason: "kernel is", warns: "uname"},
		"an empty list":         {rule: rule{BaselineText: edit("Linux", "Darwin"), Require: []string{}}, warns: "uname"},
		"a misspelt key":        {rule: rule{BaselineText: edit(), Require: []string{"pyhton"}}, reason: `"pyhton"`},
		"a lock":                {rule: rule{BaselineText: edit("=aa", "=bb")}, reason: "lock_go.sum is aa"},
		"an uncommitted lock":   {rule: rule{BaselineText: edit("role=proof", "lock_uv.lock=cc")}, reason: "lock_uv.lock is missing"},
		"a patched lock":        {rule: rule{BaselineText: edit("=aa", "=bb")}, changed: []string{"app/go.sum"}, warns: "lock_go.sum"},
		"another folder's lock": {rule: rule{BaselineText: edit("=aa", "=bb")}, changed: []string{"go.sum"}, reason: "lock_go.sum"},
		"no baseline":           {reason: "is missing"},
		"a bad baseline":        {rule: rule{BaselineText: []byte("oops")}, reason: "line 1"},
		"no template":           {rule: rule{BaselineText: edit(), EnvTemplate: "e"}, reason: "env_template e is missing"},
		"a full template":       {rule: rule{BaselineText: edit(), EnvTemplate: "e", TemplateText: []byte("\uFEFFexport SET=1\r\nSECRET =\r\nALLOWED")}},
		"a bare template":       {rule: rule{BaselineText: edit(), EnvTemplate: "e", TemplateText: []byte("# SET=1\n")}, reason: "uses ALLOWED, SECRET, SET,"},
	} {
		g := &gate.Gate{
			Fingerprint: &c.rule, Source: gate.Source{Dir: "app"},
			Env:    gate.Env{Allow: []string{"KNOWN", "ALLOWED"}, Set: map[string]string{"SET": "1"}},
			Setups: []gate.Command{{Secrets: []string{"SECRET"}}},
		}
		_, reasons, warnings := Judge(g, parse(t, room), c.changed)
		for _, pair := range []struct {
			got  []gate.Reason
			want string
		}{{reasons, c.reason}, {warnings, c.warns}} {
			if pair.want == "" && len(pair.got) > 0 ||
				pair.want != "" && (len(pair.got) != 1 || pair.got[0].Code != gate.Drifted || !strings.Contains(pair.got[0].Message, pair.want)) {
				t.Errorf("%s: got %v, want %q", name, pair.got, pair.want)
			}
		}
	}
	if _, reasons, _ := Judge(&gate.Gate{Fingerprint: &rule{BaselineText: edit(), Require: []string{}}}, nil, nil); len(reasons) != 1 {
		t.Errorf("a room without a fingerprint gives %v", reasons)
	}
}
