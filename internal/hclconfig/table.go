package hclconfig

import (
	"reflect"
	"strings"

	"gatekeeper/internal/widen"
)

// Attribute is what the language says about one attribute.
type Attribute struct {
	Name     string
	Type     string
	Required bool
	Default  string // in Markdown; empty if there is none
	Help     string // likewise
	Widens   widen.Rule

	isPath bool // its first value is an absolute path on the operator's machine
	hidden bool // its text is never shown
	// inherits is the attribute whose value this one has when it is left out.
	inherits string
	// withoutChange says why it means nothing in a gate with no change.
	withoutChange string
}

// table lists the attributes of a block that decodes into a T. It is all that
// the schema, the decoder, audit and the reference know about them. The rows
// are read in order, so a default may depend on the rows above it.
type table[T any] []tableRow[T]

// tableRow is a row of any type. Its methods are exported because the linter
// takes the unexported methods of a generic interface for unused.
type tableRow[T any] interface {
	About() *Attribute
	Decode(b *block, into *T)
	Values(from *T) []string
}

// row is an attribute that has a value of type V.
type row[T, V any] struct {
	Attribute
	read     func(b *block, name string, fallback V) V
	field    func(*T) *V // nil if the block's own code reads the attribute
	fallback func(*block, *T) V
	show     func(*T) []string // nil if the attribute's formula is its value
	typeShow func(V) []string
}

// attr makes a row. Unless the row is given a default, that is V's zero value.
func attr[T, V any](name string, t valueType[V], field func(*T) *V, widens widen.Rule, help string) *row[T, V] {
	return &row[T, V]{
		Attribute: Attribute{Name: name, Type: t.name, Help: help, Widens: widens, isPath: t.isPath},
		read:      t.read,
		field:     field,
		fallback:  func(*block, *T) (zero V) { return zero },
		show:      func(from *T) []string { return t.show(*field(from)) },
		typeShow:  t.show,
	}
}

// manual makes a row for an attribute that the block's own code reads.
func manual[T any](name, typeName string, show func(*T) []string, widens widen.Rule, help string) *row[T, struct{}] {
	return &row[T, struct{}]{Attribute: Attribute{Name: name, Type: typeName, Help: help, Widens: widens}, show: show}
}

func (r *row[T, V]) required() *row[T, V] {
	r.Required = true
	return r
}

// or gives the row a default.
func (r *row[T, V]) or(value V) *row[T, V] {
	r.fallback = func(*block, *T) V { return value }
	return r.byDefault("`" + strings.Join(r.typeShow(value), "`, `") + "`")
}

// orDerived gives the row a default that depends on other settings.
func (r *row[T, V]) orDerived(description string, derive func(*block, *T) V) *row[T, V] {
	r.fallback = derive
	return r.byDefault(description)
}

// byDefault describes a default that the code which uses the attribute applies.
func (r *row[T, V]) byDefault(description string) *row[T, V] {
	r.Default = description
	return r
}

// inheriting tells audit that a variable in another setting, such as
// "limits.command_timeout", also sets this one when it is left out.
func (r *row[T, V]) inheriting(setting string) *row[T, V] {
	r.inherits = setting
	return r
}

// shownAs replaces what audit lists and compares for the attribute.
func (r *row[T, V]) shownAs(show func(*T) []string) *row[T, V] {
	r.show = show
	return r
}

// neverShown makes audit list a digest in place of the attribute's text.
func (r *row[T, V]) neverShown() *row[T, V] {
	r.hidden = true
	return r
}

// namesFile is for a manual row whose first value is the path of a file.
func (r *row[T, V]) namesFile() *row[T, V] {
	r.isPath = true
	return r
}

// needsChange refuses the attribute in a gate with no agent or patch.
func (r *row[T, V]) needsChange(why string) *row[T, V] {
	r.withoutChange = why
	return r
}

func (r *row[T, V]) About() *Attribute { return &r.Attribute }

func (r *row[T, V]) Decode(b *block, into *T) {
	if r.field == nil {
		return
	}
	value := r.read(b, r.Name, r.fallback(b, into))
	*r.field(into) = value
	if r.withoutChange != "" && b.gate.Cold() && b.surely(r.Name) && !isEmpty(value) {
		b.errorf(r.Name, "%s needs an agent or a patch", r.Name).hint("%s", r.withoutChange)
	}
}

func isEmpty[V any](value V) bool {
	v := reflect.ValueOf(value)
	return v.IsZero() || v.Kind() == reflect.Slice && v.Len() == 0
}

// Values returns nil only if the attribute's formula is its value.
func (r *row[T, V]) Values(from *T) []string {
	if r.show == nil {
		return nil
	}
	return append([]string{}, r.show(from)...)
}

func (t table[T]) attributes() []*Attribute {
	var all []*Attribute
	for _, r := range t {
		all = append(all, r.About())
	}
	return all
}

// decode reads a block into a T. Audit later lists what the T holds by then.
func (t table[T]) decode(b *block, into *T) {
	for _, r := range t {
		r.Decode(b, into)
	}
	if b.opts.Inspect {
		values := func(i int) []string { return t[i].Values(into) }
		b.owner.blocks = append(b.owner.blocks, decodedBlock{b, t.attributes(), values})
	}
}

// partOf lets a table serve a larger type that holds its own.
func partOf[Outer, T any](t table[T], part func(*Outer) *T) table[Outer] {
	var rows table[Outer]
	for _, r := range t {
		rows = append(rows, partRow[Outer, T]{r, part})
	}
	return rows
}

type partRow[Outer, T any] struct {
	tableRow[T]
	part func(*Outer) *T
}

func (r partRow[Outer, T]) Decode(b *block, into *Outer) { r.tableRow.Decode(b, r.part(into)) }

func (r partRow[Outer, T]) Values(from *Outer) []string { return r.tableRow.Values(r.part(from)) }
