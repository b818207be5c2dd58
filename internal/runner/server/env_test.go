//go:build linux

package server

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestGateEnvReadsBackWhatWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.StringMatching(`[A-Za-z_][A-Za-z0-9_]*=[^\x00\r\n]*`), 1, 5).Draw(t, "entries")
		newline := rapid.SampledFrom([]string{"\n", "\r\n", "\n\n"}).Draw(t, "newline")
		text := rapid.SampledFrom([]string{"", "\ufeff"}).Draw(t, "mark") + strings.Join(want, newline) +
			rapid.SampledFrom([]string{"", newline}).Draw(t, "end")
		if got, err := parseGateEnv(text); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q read as %q, %v", text, got, err)
		}
	})
}

func TestGateEnvErrorsDoNotQuoteTheLine(t *testing.T) {
	for _, text := range []string{"A=1\nhunter2", "A=1\n1A=hunter2", "A=1\nA B=hunter2", "A=1\nA=hunter2\x00"} {
		if _, err := parseGateEnv(text); err == nil || err.Error() != "line 2 is not KEY=value" {
			t.Errorf("%q: %v", text, err)
		}
	}
}
