package text

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		"plain é 世界\t\ufffd":  "plain é 世界\t\ufffd",
		"\x1b[2Jgone":         `\x1b[2Jgone`,
		"a\r\n::error::b":     `a\r\n::error::b`,
		"\u009b\x7f\x00":      `\u009b\x7f\x00`,
		"\u202egnp.exe\u2028": `\u202egnp.exe\u2028`,
		"\xff\xc3":            `\xff\xc3`,
	} {
		if got := Line(in); got != want {
			t.Errorf("%q: got %q, want %q", in, got, want)
		}
	}
}

func TestLines(t *testing.T) {
	if got, want := Lines("a\r\nb\rc\n"), "a\nb\\rc\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnyBytesComeOutPrintable(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	control := func(r rune) bool { return r < ' ' && r != '\t' || r >= 0x7f && r <= 0x9f }
	for range 5000 {
		in := make([]byte, rng.IntN(20))
		for i := range in {
			in[i] = byte(rng.Uint32())
		}
		if got := Line(string(in)); !utf8.ValidString(got) || strings.ContainsFunc(got, control) || Line(got) != got {
			t.Fatalf("%q: got %q", in, got)
		}
	}
}
