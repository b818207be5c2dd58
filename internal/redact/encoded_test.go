package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func randomBytes(rng *rand.Rand, most int) []byte {
	data := make([]byte, rng.IntN(most+1))
	for i := range data {
		data[i] = byte(rng.Uint32())
	}
	return data
}

func wrapped(text string, width int, lineBreak string) string {
	return string(bytes.Join(slices.Collect(slices.Chunk([]byte(text), width)), []byte(lineBreak)))
}

func TestBase64IsMaskedAtAnyAlignment(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	for range 300 {
		secret := "k" + random(rng, "abcXYZ019?>~/+= \né", 4, 120) + "z"
		before, after := randomBytes(rng, 100), randomBytes(rng, 100)
		alphabet := []*base64.Encoding{base64.StdEncoding, base64.URLEncoding, base64.RawURLEncoding}[rng.IntN(3)]
		letters := alphabet.EncodeToString(slices.Concat(before, []byte(secret), after))
		// All that may stay are the letters that hold a bit of something else.
		want := letters[:(len(before)*8+5)/6] + Mask + letters[(len(before)+len(secret))*8/6:]
		quoted, _ := json.Marshal(wrapped(letters, 76, "\n"))
		for _, text := range []string{
			letters, wrapped(letters, 76, "\n"), wrapped(letters, 64, "\r\n"), wrapped(letters, 60, "\n"), url.QueryEscape(letters),
			strings.Trim(string(quoted), `"`), strings.ReplaceAll(letters, "/", `\/`),
		} {
			m := New(secret)
			masked := streamed(rng, m, text)
			got := strings.NewReplacer("\r", "", "\n", "", `\n`, "", `\/`, "/", "%2F", "/", "%2B", "+", "%3D", "=").Replace(masked)
			if got != want || masked != m.String(text) {
				t.Fatalf("%q in %q: got %q, want %q", secret, text, masked, want)
			}
		}
	}
}

func TestAnyPercentEncodingIsMasked(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	for range 1000 {
		secret := random(rng, "a/%+é", 1, 2) + random(rng, "a25/%+ &=é😀", 3, 10) + random(rng, "z%", 1, 1)
		var mixed string
		for _, b := range []byte(secret) {
			if b == '%' || rng.IntN(2) == 0 {
				mixed += fmt.Sprintf([]string{"%%%02x", "%%%02X"}[rng.IntN(2)], b)
			} else {
				mixed += string([]byte{b})
			}
		}
		for _, text := range []string{mixed, url.QueryEscape(secret), url.PathEscape(secret)} {
			if got := streamed(rng, New(secret), "["+text+"]"); got != "[***]" {
				t.Fatalf("%q as %q: got %q", secret, text, got)
			}
		}
	}
}

func TestASecretInAPytestIDIsMasked(t *testing.T) {
	if got := New("clé-€-🔑").String(`test_login[cl\xe9-\u20ac-\U0001f511]`); got != "test_login[***]" {
		t.Errorf("got %s", got)
	}
}

func TestOtherEncodedTextIsLeftAlone(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 6))
	m := New("hunter", "p@ss word", "#?!")
	for range 50 {
		data := randomBytes(rng, 2000)
		for _, text := range []string{wrapped(base64.StdEncoding.EncodeToString(data), 76, "\n"), url.QueryEscape(string(data)), "Iz8h 100% %4 p%40ss+wor"} {
			if got := streamed(rng, m, text); got != text {
				t.Fatalf("%q became %q", text, got)
			}
		}
	}
}

func TestAnOrdinaryLineIsNotHeldBack(t *testing.T) {
	var out strings.Builder
	line := strings.Repeat("some words ", 10) + "aHVu\n" // which is how "hunter2" starts in Base64
	if _, _ = io.WriteString(New("hunter2").Writer(&out), line); out.String() != line {
		t.Errorf("only %q was passed on", &out)
	}
}
