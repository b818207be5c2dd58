package glob

import "strings"

// A pattern is matched as git matches it: by bytes, so that "?" does not match
// "é", with POSIX classes and without braces. No glob library does all three.

// segment is the part of a pattern between two slashes.
type segment struct {
	text     string
	atoms    []atom
	anyDepth bool // "**"
}

// atom is a "*", or the set of bytes that may stand at one place.
type atom struct {
	star bool
	set  [4]uint64
}

func (a *atom) add(from, to byte) {
	for c := int(from); c <= int(to); c++ {
		a.set[c/64] |= 1 << (c % 64)
	}
}

func (a *atom) has(c byte) bool { return a.set[c/64]&(1<<(c%64)) != 0 }

// split compiles a pattern, and reports whether it is well formed.
func split(text string) ([]segment, bool) {
	var segments []segment
	var atoms []atom
	start := 0
	end := func(at int) {
		part := text[start:at]
		segments = append(segments, segment{part, atoms, len(part) > 1 && strings.Trim(part, "*") == ""})
		atoms = nil
	}
	for i := 0; i < len(text); i++ {
		var a atom
		switch at := i; text[i] {
		case '*':
			a.star = true
		case '?':
			a.add(0, 0xff)
		case '[':
			n := a.bracket(text[i:])
			if n == 0 {
				return nil, false
			}
			i += n - 1
		case '\\':
			if i++; i == len(text) {
				return nil, false
			}
			fallthrough
		default:
			if text[i] == '/' {
				end(at)
				start = i + 1
				continue
			}
			a.add(text[i], text[i])
		}
		atoms = append(atoms, a)
	}
	end(len(text))
	return segments, true
}

// bracket reads the [...] at the start of text, and returns its length, or zero
// if it is malformed.
func (a *atom) bracket(text string) int {
	first := 1
	if strings.HasPrefix(text, "[!") || strings.HasPrefix(text, "[^") {
		first++
	}
	from := -1 // the byte that a "-" would start a range at
	for i := first; i < len(text); i++ {
		inner, _, closed := strings.Cut(text[i:], "]")
		if text[i] == ']' && i > first {
			for j := range a.set {
				if first == 2 {
					a.set[j] = ^a.set[j]
				}
			}
			return i + 1
		}
		if closed && len(inner) > 2 && strings.HasPrefix(inner, "[:") && strings.HasSuffix(inner, ":") {
			ranges := class(inner[2 : len(inner)-1])
			if ranges == "" {
				return 0
			}
			for ; ranges != ""; ranges = ranges[2:] {
				a.add(ranges[0], ranges[1])
			}
			i = i + len(inner)
			from = -1
			continue
		}
		isRange := text[i] == '-' && from >= 0 && i+1 < len(text) && text[i+1] != ']'
		if isRange {
			i++
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		if isRange {
			a.add(byte(from), text[i])
			from = -1
		} else {
			a.add(text[i], text[i])
			from = int(text[i])
		}
	}
	return 0
}

// class returns a POSIX class as pairs of first and last bytes.
func class(name string) string {
	return map[string]string{
		"alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
		"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\n\r\r  ", "upper": "AZ", "xdigit": "09AFaf",
	}[name]
}

func matchName(atoms []atom, name string) bool {
	return match(len(atoms), len(name),
		func(p int) bool { return atoms[p].star },
		func(p, i int) bool { return atoms[p].has(name[i]) })
}

// match matches n items against m parts, each of which is a star or fits one
// item. Going back to the last star alone is enough, and keeps it quadratic.
func match(m, n int, star func(p int) bool, fits func(p, i int) bool) bool {
	p := 0
	lastStar := -1
	eaten := 0
	for i := 0; i < n; {
		switch {
		case p < m && star(p):
			lastStar = p
			eaten = i
			p++
		case p < m && fits(p, i):
			p = p + 1
			i = i + 1
		case lastStar >= 0:
			eaten++
			p = lastStar + 1
			i = eaten
		default:
			return false
		}
	}
	for p < m && star(p) {
		p++
	}
	return p == m
}
