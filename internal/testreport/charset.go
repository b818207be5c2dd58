package testreport

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	declaredEncoding = lazyRegexp(`^<\?xml[^>]*encoding\s*=\s*["']([^"']*)`)
	characterNumber  = lazyRegexp(`&#(?:x[0-9a-fA-F]{1,8}|[0-9]{1,8});`)
)

// readableXML returns the file in UTF-8, and without the characters that XML
// forbids. Test runners copy those from a test's output, colour codes above all.
func readableXML(data []byte) ([]byte, error) {
	decoder := unicode.UTF8.NewDecoder()
	// A declaration that can be read here is not in UTF-16, whatever it says.
	if m := declaredEncoding().FindSubmatch(data); m != nil && !strings.HasPrefix(strings.ToLower(string(m[1])), "utf-16") {
		encoding, err := htmlindex.Get(string(m[1]))
		if err != nil {
			return nil, errors.New("it is in an unknown encoding")
		}
		decoder = encoding.NewDecoder()
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(decoder), data)
	if err != nil {
		return nil, errors.New("it is not in the encoding that it declares")
	}
	// Version 1.1 differs in allowing those characters, and Go's decoder refuses it.
	if head := data[:min(len(data), len(`<?xml version="1.1"`))]; bytes.HasPrefix(head, []byte("<?xml version=")) {
		copy(head, bytes.Replace(head, []byte("1.1"), []byte("1.0"), 1))
	}
	return characterNumber().ReplaceAllFunc(bytes.Map(allowed, data), func(reference []byte) []byte {
		digits, isHex := strings.CutPrefix(string(reference[2:len(reference)-1]), "x")
		base := 10
		if isHex {
			base = 16
		}
		n, _ := strconv.ParseInt(digits, base, 32) // too large a number gives the largest, which is not allowed
		if r := allowed(rune(n)); r != rune(n) {
			return utf8.AppendRune(nil, r)
		}
		return reference
	}), nil
}

// allowed replaces a character that XML forbids. A control character becomes
// its picture, such as ␛, so that names which differ in one stay apart.
func allowed(r rune) rune {
	switch {
	case r < ' ' && r != '\t' && r != '\n' && r != '\r':
		return '␀' + r
	case r == 0xFFFE || r == 0xFFFF || !utf8.ValidRune(r):
		return utf8.RuneError
	}
	return r
}
