package glob

import "slices"

// Covers reports whether l provably selects every file that inner does, by
// [List.Match] and by [List.Admits] alike. It may say no where the answer is
// yes, but never the reverse.
func (l List) Covers(inner List) bool {
	for i, p := range inner {
		if !p.negated && !l.keeps(p, inner[i+1:]) {
			return false
		}
	}
	return true
}

// keeps reports whether l selects what p does, but for what the patterns after
// p take back.
func (l List) keeps(p pattern, after List) bool {
	for j, outer := range l {
		if outer.negated {
			continue
		}
		exceptions := slices.DeleteFunc(slices.Clone(l[j+1:]), func(n pattern) bool { return !n.negated || n.apartFrom(p) && n.apartFrom(outer) })
		if len(exceptions) == 0 && outer.coversFiles(p) {
			return true
		}
		unmatched := slices.ContainsFunc(exceptions, func(n pattern) bool {
			return !n.apartFrom(p) && !slices.ContainsFunc(after, func(m pattern) bool { return m.negated && m.coversPaths(n) })
		})
		if !unmatched && outer.coversPaths(p) {
			return true
		}
	}
	return false
}

// coversPaths reports whether p names every file and folder that q names.
func (p pattern) coversPaths(q pattern) bool {
	return (!p.dirOnly || q.dirOnly) && coversSegments(p.fromRoot(), q.fromRoot())
}

// coversFiles also counts the files below the folders that they name.
func (p pattern) coversFiles(q pattern) bool {
	for _, inner := range q.files() {
		if !slices.ContainsFunc(p.files(), func(outer []segment) bool { return coversSegments(outer, inner) }) {
			return false
		}
	}
	return true
}

func (p pattern) files() [][]segment {
	below := slices.Concat(p.fromRoot(), []segment{{anyDepth: true}, {atoms: []atom{{star: true}}}})
	if p.dirOnly {
		return [][]segment{below}
	}
	return [][]segment{p.fromRoot(), below}
}

func (p pattern) fromRoot() []segment {
	if p.rooted {
		return p.segments
	}
	return []segment{{anyDepth: true}, {atoms: p.segments[0].atoms}}
}

// apartFrom reports whether two patterns provably share no file, because they
// start with different names.
func (p pattern) apartFrom(q pattern) bool {
	a := p.fromRoot()
	b := q.fromRoot()
	for i := 0; i < min(len(a), len(b)) && !a[i].anyDepth && !b[i].anyDepth; i++ {
		x := a[i].atoms
		y := b[i].atoms
		for j := 0; j < min(len(x), len(y)) && !x[j].star && !y[j].star; j++ {
			if x[j].shared(y[j]) == (atom{}) {
				return true
			}
		}
	}
	return false
}

// coversSegments matches one pattern against another as if that were a path,
// where only a wildcard as wide can take a wildcard.
func coversSegments(outer, inner []segment) bool {
	return match(len(outer), len(inner),
		func(p int) bool { return outer[p].anyDepth },
		func(p, i int) bool { return !inner[i].anyDepth && coversAtoms(outer[p].atoms, inner[i].atoms) })
}

func coversAtoms(outer, inner []atom) bool {
	return match(len(outer), len(inner),
		func(p int) bool { return outer[p].star },
		func(p, i int) bool { return outer[p].shared(inner[i]) == inner[i] })
}

// shared returns the bytes that both atoms take. It is never a star.
func (a *atom) shared(b atom) (both atom) {
	for i := range both.set {
		both.set[i] = a.set[i] & b.set[i]
	}
	return both
}
