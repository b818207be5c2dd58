package redact

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strings"
)

// shortestEncoded is the length below which a secret is not looked for in
// Base64, because other Base64 would hold the same few letters by chance.
const shortestEncoded = 6

// shortestWrap is the least width at which a tool breaks Base64 into lines.
const shortestWrap = 60

// inBase64 returns the letters that stand for a secret within any Base64 text.
// They depend on its alphabet and on how many bytes come first. A letter at
// either end that also holds bits of a neighbour is left out.
func inBase64(secret string) (forms []string) {
	if len(secret) < shortestEncoded {
		return nil
	}
	for _, alphabet := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for before := range 3 {
			letters := alphabet.EncodeToString(append(make([]byte, before), secret...))
			forms = append(forms, letters[(before*8+5)/6:(before+len(secret))*8/6])
		}
	}
	return forms
}

// matchEncoded returns how much of text, from at, spells a needle when any of
// its bytes may be percent-encoded, and when Base64 may be broken into lines.
func matchEncoded(text []byte, at int, n needle) int {
	i := at
	for matched := 0; matched < len(n.text); matched++ {
		if n.base64 && matched > 0 {
			size := wrapAt(text, i)
			if size == cutShort {
				return cutShort
			}
			i += size
		}
		size := matchPercent(text[i:], n.text[matched])
		if size <= 0 {
			return size
		}
		i += size
	}
	return i - at
}

// matchPercent returns the length of a byte at the start of text, as a URL or a form may spell it.
func matchPercent(text []byte, want byte) int {
	if len(text) == 0 {
		return cutShort
	}
	if b, size := unpercent(text); size == cutShort || size > 0 && b == want {
		return size
	}
	if text[0] == want {
		return 1
	}
	return noMatch
}

// unpercent returns the byte that the start of text stands for, if that is encoded.
func unpercent(text []byte) (_ byte, size int) {
	var decoded [1]byte
	switch {
	case text[0] == '+':
		return ' ', 1
	case text[0] != '%':
		return 0, noMatch
	case len(text) < 3:
		if len(bytes.Trim(text[1:], "0123456789abcdefABCDEF")) > 0 {
			return 0, noMatch
		}
		return 0, cutShort
	}
	if _, err := hex.Decode(decoded[:], text[1:3]); err != nil {
		return 0, noMatch
	}
	return decoded[0], 3
}

// wrapAt returns the length of the line break at i, if it ends a full line of
// Base64. Any other line can then be passed on without waiting for the next.
func wrapAt(text []byte, i int) int {
	if i < shortestWrap || i == len(text) || !startsBreak(text[i]) || bytes.ContainsFunc(text[i-shortestWrap:i], notBase64) {
		return noMatch
	}
	for _, lineBreak := range []string{"\n", "\r\n", `\n`} { // the last is JSON's
		rest := string(text[i:min(i+len(lineBreak), len(text))])
		if rest == lineBreak {
			return len(lineBreak)
		}
		if strings.HasPrefix(lineBreak, rest) {
			return cutShort
		}
	}
	return noMatch
}

func startsBreak(b byte) bool { return b == '\n' || b == '\r' || b == '\\' }

func notBase64(r rune) bool {
	return !strings.ContainsRune("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_", r)
}
