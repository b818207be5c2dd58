// Package redact masks secrets in text and in streams.
package redact

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// Mask stands in for a secret, or for several that overlap.
const Mask = "***"

// shortLine is the length below which a line of a longer secret, such as the
// brace of a JSON key file, says nothing and would match everywhere.
const shortLine = 4

// Masker finds a fixed set of secrets. It is safe for concurrent use. A nil
// Masker masks nothing.
type Masker struct {
	needles [256][]needle // by first byte
	starts  [256]bool     // the bytes at which a match can begin
}

// needle is one way to write a secret or a line of it.
type needle struct {
	text   string
	base64 bool
}

// New returns a masker for each value as a whole, in Base64, and for each of its lines.
// Blank values are left out.
func New(values ...string) *Masker {
	m := new(Masker)
	for _, value := range values {
		for _, part := range parts(value) { // also as bash quotes it, under set -x
			for _, text := range []string{part, strings.ReplaceAll(part, "'", `'\''`), strings.ReplaceAll(part, "'", `\'`)} {
				m.add(needle{text: text})
			}
			m.add(needle{text: asPythonEscapes(part)})
		}
		for _, text := range inBase64(strings.TrimSpace(value)) {
			m.add(needle{text: text, base64: true})
		}
	}
	if m.starts == [256]bool{} {
		return nil
	}
	m.starts['\\'] = true
	m.starts['%'] = true
	return m
}

// asPythonEscapes returns s with the letters outside ASCII as pytest writes them in a test's id.
func asPythonEscapes(s string) string {
	var escaped strings.Builder
	for _, r := range s {
		switch {
		case r < 0x80:
			escaped.WriteRune(r)
		case r < 0x100:
			fmt.Fprintf(&escaped, `\x%02x`, r)
		case r < 0x10000:
			fmt.Fprintf(&escaped, `\u%04x`, r)
		default:
			fmt.Fprintf(&escaped, `\U%08x`, r)
		}
	}
	return escaped.String()
}

func (m *Masker) add(n needle) {
	if first := n.text[0]; !slices.Contains(m.needles[first], n) {
		m.needles[first] = append(m.needles[first], n)
		m.starts[first] = true
	}
}

// parts returns what gives a secret away. White space around it does not, and
// a shell often drops it.
func parts(value string) []string {
	whole := strings.TrimSpace(value)
	if whole == "" {
		return nil
	}
	lines := strings.FieldsFunc(whole, func(r rune) bool { return r == '\n' || r == '\r' })
	longest := 0
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
		longest = max(longest, len(lines[i]))
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return len(line) < min(shortLine, longest) })
	return append(lines, whole)
}

// String returns s with every secret masked.
func (m *Masker) String(s string) string {
	if m == nil {
		return s
	}
	scan := scanner{masker: m}
	return string(scan.feed([]byte(s), true))
}

// Writer returns a writer that masks what passes through it to w, however it is
// split across writes. It holds back only bytes that may yet turn out to start
// a secret. Close writes those, and does not close w.
func (m *Masker) Writer(w io.Writer) io.WriteCloser {
	if m == nil {
		return unmasked{w}
	}
	return &writer{scanner{masker: m}, w}
}

// Copy copies r to w through the mask, and reports whether it masked anything.
func (m *Masker) Copy(w io.Writer, r io.Reader) (masked bool, err error) {
	if m == nil {
		_, err = io.Copy(w, r)
		return false, err
	}
	through := &writer{scanner{masker: m}, w}
	if _, err = io.Copy(through, r); err == nil {
		err = through.Close()
	}
	return through.scan.found, err
}

// Holds reports whether r holds anything that would be masked. It stops reading
// at the first such thing.
func (m *Masker) Holds(r io.Reader) (bool, error) {
	if m == nil {
		return false, nil
	}
	scan := scanner{masker: m}
	buf := make([]byte, 32<<10)
	for {
		n, err := r.Read(buf)
		scan.feed(buf[:n], err != nil)
		if scan.found || err == io.EOF {
			return scan.found, nil
		}
		if err != nil {
			return false, err
		}
	}
}

type unmasked struct{ io.Writer }

func (unmasked) Close() error { return nil }

type writer struct {
	scan scanner
	to   io.Writer
}

func (w *writer) Write(p []byte) (int, error) {
	if err := w.send(w.scan.feed(p, false)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (w *writer) Close() error { return w.send(w.scan.feed(nil, true)) }

func (w *writer) send(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	_, err := w.to.Write(p)
	return err
}
