package credential

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"gatekeeper/internal/testkit"
)

func program(t *testing.T, script string) Program {
	t.Helper()
	dir := t.TempDir()
	path := testkit.Write(t, dir, "my prógram", "#!/bin/sh\n"+script)
	if err := os.Chmod(path, 0o755); err != nil {
		t.Fatal(err)
	}
	return Program{Secret: "TOKEN", Path: path, Dir: dir}
}

func TestMintTakesOnlyAValueThatAVariableCanHold(t *testing.T) {
	for _, c := range []struct{ script, value, problem string }{
		{`echo "$1-$2"`, "mint-id", ""},
		{`printf 'a\nb\r\n'`, "a\nb", ""},
		{`echo ' '`, "", "printed no value"},
		{`printf 'a\0b'`, "", "NUL"},
		{`seq 100000`, "", "more than 32 KiB"},
		{`echo half-made; exit 7`, "half-made", "exit status 7"},
	} {
		value, err := program(t, c.script).Mint(t.Context(), "id", func(int) {})
		if value != c.value || (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
			t.Errorf("%s: got %q, %v", c.script, value, err)
		}
	}
}

func TestWhatAProgramSaysStaysOutOfTheError(t *testing.T) {
	err := program(t, `read value; echo "no such token: $value" >&2; exit 1`).Revoke(t.Context(), "id", "s3cr3t-value")
	if err == nil || strings.Contains(err.Error(), "no such") || Said(err) != "no such token: ***" {
		t.Errorf("got %v, which said %q", err, Said(err))
	}
}

func TestAProgramThatHangsIsKilledWithItsChildren(t *testing.T) {
	defer func(usual time.Duration) { timeout = usual }(timeout)
	timeout = 200 * time.Millisecond
	p := program(t, `(sleep 1; touch survived) & sleep 20`)
	_, err := p.Mint(t.Context(), "id", func(int) {})
	if f, ok := errors.AsType[*Failure](err); !ok || !f.Started || !strings.Contains(f.Error(), "was killed") {
		t.Errorf("got %v", err)
	}
	time.Sleep(1200 * time.Millisecond)
	if _, err := os.Stat(p.Dir + "/survived"); err == nil {
		t.Error("its child lived on")
	}
}

func TestParseNamesTheMistakeAndNeverTheValue(t *testing.T) {
	for problem, flags := range map[string][]string{
		"NAME=PROGRAM":      {"ghs_value"},
		"takes":             {"1A=sh"},
		"twice":             {"A=sh", "A=sh"},
		"not found":         {"A=ghs_value"},
		"permission denied": {"A=" + testkit.Write(t, t.TempDir(), "plain", "")},
	} {
		if _, err := Parse(flags); err == nil || !strings.Contains(err.Error(), problem) || strings.Contains(err.Error(), "ghs_value") {
			t.Errorf("%q: got %v", flags, err)
		}
	}
}
