package redact

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"
)

func TestString(t *testing.T) {
	const key = "{\n  \"id\": \"abcd1234\",\r\n  \"pin\": \"9\"\n}\n"
	for _, tc := range []struct {
		name     string
		secrets  []string
		in, want string
	}{
		{"whole", []string{"hunter2"}, "a hunter2 b hunter2", "a *** b ***"},
		{"a start alone stays", []string{"hunter2"}, "hunter", "hunter"},
		{"one byte", []string{"x"}, "axb", "a***b"},
		{"blank", []string{"", " \n"}, "a b\n", "a b\n"},
		{"without its last newline", []string{"ab\n"}, "[ab]", "[***]"},
		{"overlapping", []string{"abcd", "cdef"}, "_abcdef_", "_***_"},
		{"one within another", []string{"abcdef", "cd"}, "abcdef abcde", "*** ab***e"},
		{"overlapping itself", []string{"abab"}, "ababab", "***"},
		{"several lines", []string{key}, "<" + key + ">", "<***\n>"},
		{"line by line", []string{key}, `> "id": "abcd1234",`, "> ***"},
		{"short lines stay", []string{key}, "func() {}", "func() {}"},
		{"short lines are all there is", []string{"ab\ncd"}, "1 ab\n2 cd", "1 ***\n2 ***"},
		{"quoted by bash", []string{"it's mine"}, `+ test 'it'\''s mine' $'it\'s mine\t'`, `+ test '***' $'***\t'`},
		{"JSON", []string{`p"a\s<s>/é`}, `"p\"a\\s<s>/é"`, `"***"`},
		{"JSON for HTML", []string{`p<s>&`}, `p\u003cs\u003e\u0026`, `***`},
		{"JSON in ASCII", []string{"é😀/"}, `\u00E9\ud83d\ude00\/`, `***`},
		{"JSON within JSON", []string{`a"b/c`}, `a\\\"b\\/c`, `***`},
		{"after a stray backslash", []string{`"abc`}, `\\"abc`, `***`},
		{"a backslash at the end", []string{`abc\`}, `"abc\\" abc\`, `"***" ***`},
		{"not UTF-8", []string{"ab\xffcd"}, "ab\xffcd ab\\ufffdcd", "*** ***"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := New(tc.secrets...).String(tc.in); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func random(rng *rand.Rand, alphabet string, least, most int) string {
	letters := []rune(alphabet)
	text := make([]rune, least+rng.IntN(most-least+1))
	for i := range text {
		text[i] = letters[rng.IntN(len(letters))]
	}
	return string(text)
}

// streamed masks text in writes of random sizes.
func streamed(rng *rand.Rand, m *Masker, text string) string {
	var out strings.Builder
	w := m.Writer(&out)
	for text != "" {
		n := min(len(text), rng.IntN(6))
		_, _ = io.WriteString(w, text[:n])
		text = text[n:]
	}
	w.Close()
	return out.String()
}

func TestEveryByteOfEveryOccurrenceIsMaskedAndNoOther(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 5000 {
		secrets := []string{random(rng, "abc", 1, 5), random(rng, "abc", 2, 6)}
		text := random(rng, "abc-", 0, 40)
		var want strings.Builder
		end := 0
		for i := range len(text) {
			for _, secret := range secrets {
				if strings.HasPrefix(text[i:], secret) {
					end = max(end, i+len(secret))
				}
			}
			if i >= end {
				want.WriteByte(text[i])
			}
		}
		m := New(secrets...)
		got := m.String(text)
		if strings.ReplaceAll(got, Mask, "") != want.String() {
			t.Fatalf("%q in %q: got %q, want all but %q masked", secrets, text, got, &want)
		}
		if held, _ := m.Holds(iotest.OneByteReader(strings.NewReader(text))); held != (got != text) {
			t.Fatalf("%q in %q: Holds is %v", secrets, text, held)
		}
	}
}

func TestSplitsMakeNoDifference(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	const alphabet = "an\\\"u0\né"
	for range 10000 {
		m := New(random(rng, alphabet, 1, 4), random(rng, alphabet, 1, 6))
		text := random(rng, alphabet, 0, 30) + `\u0061` + random(rng, alphabet, 0, 5)
		if got, want := streamed(rng, m, text), m.String(text); got != want {
			t.Fatalf("%q: streamed %q, whole %q", text, got, want)
		}
	}
}

func TestAnyJSONSpellingIsMasked(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	marshal := func(s string) string {
		quoted, _ := json.Marshal(s)
		return string(quoted[1 : len(quoted)-1])
	}
	for range 3000 {
		secret := random(rng, "ab\"\\/<é😀", 1, 2) + random(rng, "ab\"\\/<&é😀\t\b\x01", 3, 10) + "z"
		var spelt string
		for _, r := range secret {
			switch {
			case rng.IntN(3) == 0:
				for _, unit := range utf16.Encode([]rune{r}) {
					spelt += fmt.Sprintf([]string{`\u%04x`, `\u%04X`}[rng.IntN(2)], unit)
				}
			case r == '/' && rng.IntN(2) == 0:
				spelt += `\/`
			default:
				spelt += marshal(string(r))
			}
		}
		for _, text := range []string{secret, spelt, marshal(spelt)} {
			if got := streamed(rng, New(secret), "["+text+"]"); got != "[***]" {
				t.Fatalf("%q as %q: got %q", secret, text, got)
			}
		}
	}
}

func TestWriterHoldsBackOnlyAPossibleStart(t *testing.T) {
	var out strings.Builder
	w := New("hunter2").Writer(&out)
	for _, tc := range [][2]string{{"a: hun", "a: "}, {"g", "a: hung"}, {" hunter", "a: hung "}, {"2", "a: hung ***"}, {" h", "a: hung *** "}} {
		if _, _ = io.WriteString(w, tc[0]); out.String() != tc[1] {
			t.Fatalf("after %q: got %q, want %q", tc[0], &out, tc[1])
		}
	}
	if w.Close(); out.String() != "a: hung *** h" {
		t.Errorf("after Close: %q", &out)
	}
}

func TestErrorsArePassedOn(t *testing.T) {
	broken := errors.New("broken")
	if _, err := New("secret").Holds(iotest.ErrReader(broken)); !errors.Is(err, broken) {
		t.Errorf("Holds: %v", err)
	}
	r, w := io.Pipe()
	r.CloseWithError(broken)
	if _, err := New("secret").Writer(w).Write([]byte("text")); !errors.Is(err, broken) {
		t.Errorf("Write: %v", err)
	}
}

func TestNoSecretsCostNothing(t *testing.T) {
	m := New()
	w, line := m.Writer(io.Discard), []byte("a line\n")
	if n := testing.AllocsPerRun(10, func() { _, _ = w.Write(line); m.String("a line") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkWriter(b *testing.B) {
	chunk := []byte(strings.Repeat("=== RUN   TestSomething/its_case\n    some_test.go:12: got \"a\\n\"\n", 500))
	w := New("sk-ant-0123456789abcdef", "ghp_0123456789abcdef").Writer(io.Discard)
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		_, _ = w.Write(chunk)
	}
}
