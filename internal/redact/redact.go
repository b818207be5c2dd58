// Package redact masks secrets in text and in streams.
package redact

import (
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
	needles [256][]string // by first byte
	starts  [256]bool     // the bytes at which a match can begin
}

// New returns a masker for each value as a whole and for each of its lines.
// Blank values are left out.
func New(values ...string) *Masker {
	var needles []string
	for _, value := range values {
		for _, part := range parts(value) { // also as bash quotes it, under set -x
			needles = append(needles, part, strings.ReplaceAll(part, "'", `'\''`), strings.ReplaceAll(part, "'", `\'`))
		}
	}
	if len(needles) == 0 {
		return nil
	}
	slices.Sort(needles)
	m := new(Masker)
	m.starts['\\'] = true
	for _, needle := range slices.Compact(needles) {
		m.needles[needle[0]] = append(m.needles[needle[0]], needle)
		m.starts[needle[0]] = true
	}
	return m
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
