package jssource

// imported says where a name comes from.
type imported struct {
	module string
	name   string // in that module; empty for the module itself
}

// readImports reads import statements, and declarations whose value is a
// require call or a part of something imported earlier.
func (f *File) readImports() {
	f.imports = map[string]imported{}
	for i := range f.tokens {
		if !f.startsName(i) {
			continue
		}
		if f.text(i) == "import" && f.text(i+2) != "=" {
			f.readImportStatement(i + 1)
		} else if f.text(i+1) == "=" {
			f.readDeclaration(i, i+2)
		}
		if oneOf(f.text(i), "const let var") && f.text(i+1) == "{" && f.text(f.after(i+1)) == "=" {
			f.readDeclaration(i+1, f.after(i+1)+1)
		}
	}
}

func (f *File) readImportStatement(first int) {
	const maxParts = 6 // as in: a, * as b from
	var targets []int
	for i, n := first, 0; i < len(f.tokens) && n < maxParts; i, n = f.after(i), n+1 {
		switch {
		case f.text(i) == "from" && f.is(i+1, kindString):
			module, _ := unquote(f.text(i + 1))
			for _, target := range targets {
				f.bind(target, imported{module: module})
			}
			return
		case f.text(i) == "{", f.is(i, kindWord) && !oneOf(f.text(i), "as type"):
			targets = append(targets, i)
		case !oneOf(f.text(i), ", * as"):
			return
		}
	}
}

func (f *File) readDeclaration(target, value int) {
	from, known := f.imports[f.text(value)]
	next := value + 1
	if f.text(value) == "require" && f.text(value+1) == "(" && f.is(value+2, kindString) {
		module, _ := unquote(f.text(value + 2))
		from = imported{module: module}
		known = true
		next = f.after(value + 1)
	}
	words, next := f.chain(next)
	ends := f.text(next) == "" || oneOf(f.text(next), "; ,") || f.tokens[next].newline && f.is(next, kindWord)
	if !known || !ends {
		return
	}
	for _, word := range words {
		from = from.part(word)
	}
	f.bind(target, from)
}

// part returns where a property of something imported comes from.
func (i imported) part(name string) imported {
	switch {
	case name == "default", name == "strict":
		return i
	case name == "assert":
		return imported{module: "assert"}
	case i.name != "":
		return imported{module: i.module + "/" + i.name, name: name}
	}
	return imported{module: i.module, name: name}
}

// bind records a name, or each name of a list such as {a, b as c, d: e}.
func (f *File) bind(target int, from imported) {
	if f.text(target) != "{" {
		f.imports[f.text(target)] = from
		return
	}
	for _, item := range f.items(target) {
		if f.is(item.first, kindWord) && f.is(item.last, kindWord) && (item.last == item.first || item.last == item.first+2) {
			f.imports[f.text(item.last)] = from.part(f.text(item.first))
		}
	}
}
