package hclconfig

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
)

// valueType is how an attribute's value is read, and how audit writes it.
type valueType[V any] struct {
	name   string
	read   func(b *block, name string, fallback V) V
	show   func(V) []string
	isPath bool
}

var (
	boolType     = valueType[bool]{name: "bool", read: (*block).boolean, show: func(v bool) []string { return []string{strconv.FormatBool(v)} }}
	durationType = valueType[gate.Duration]{name: "duration", read: (*block).duration, show: unlessZero[gate.Duration]}
	globsType    = listType("globs", (*block).globs)
	// scriptType is a command for a shell, which would take a carriage return for text.
	scriptType = stringType(notBlank).then(func(_ *block, s string) string { return lineFeeds(s) })
	// operatorPathType is a file anywhere on the operator's machine.
	operatorPathType = stringType(notBlank).then((*block).anywhere).asPath()
)

// countType is a whole number from 1 to most.
func countType(most int) valueType[int] {
	read := func(b *block, name string, fallback int) int { return b.count(name, fallback, most) }
	return valueType[int]{name: "number", read: read, show: unlessZero[int]}
}

func stringType(valid validator) valueType[string] {
	return valueType[string]{name: "string", show: unlessZero[string], read: func(b *block, name, fallback string) string {
		if !b.surely(name) {
			return fallback
		}
		return b.str(name, valid)
	}}
}

// checkoutPathType is a path inside the checkout.
func checkoutPathType(valid validator) valueType[string] {
	return stringType(valid).then(func(_ *block, s string) string {
		if s == "" {
			return ""
		}
		return path.Clean(s)
	})
}

func listType(typeName string, read func(b *block, name string) []string) valueType[[]string] {
	return valueType[[]string]{name: typeName, show: slices.Clone[[]string], read: func(b *block, name string, fallback []string) []string {
		if !b.has(name) {
			return fallback
		}
		return read(b, name)
	}}
}

func stringsType(valid validator) valueType[[]string] {
	return listType("list", func(b *block, name string) []string { return b.list(name, valid) })
}

// choicesType is a string, or a list of them to try in order.
func choicesType(valid validator) valueType[[]string] {
	return listType("string or list", func(b *block, name string) []string { return b.fallbacks(name, valid) })
}

func mapType(validKey, validValue validator) valueType[map[string]string] {
	return valueType[map[string]string]{name: "map", show: pairs, read: func(b *block, name string, _ map[string]string) map[string]string {
		return b.stringMap(name, validKey, validValue)
	}}
}

// then changes each value after it is read.
func (t valueType[V]) then(change func(*block, V) V) valueType[V] {
	read := t.read
	t.read = func(b *block, name string, fallback V) V { return change(b, read(b, name, fallback)) }
	return t
}

// notEmpty is for a list that could be read two ways if it were empty.
func (t valueType[V]) notEmpty() valueType[V] {
	read := t.read
	t.read = func(b *block, name string, fallback V) V {
		b.refuseEmpty(name)
		return read(b, name, fallback)
	}
	return t
}

func (t valueType[V]) asPath() valueType[V] {
	t.isPath = true
	return t
}

func lineFeeds(command string) string { return strings.ReplaceAll(command, "\r\n", "\n") }

func unlessZero[V cmp.Ordered](value V) []string {
	var zero V
	if value == zero {
		return nil
	}
	return []string{fmt.Sprint(value)}
}

func pairs(m map[string]string) []string {
	var out []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		out = append(out, key+"="+m[key])
	}
	return out
}

// digest stands for a text, whichever line ends its checkout has.
func digest(text string) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(lineFeeds(text))))
}

// fileDigest is empty for a file that is missing.
func fileDigest(content []byte) []string {
	if content == nil {
		return nil
	}
	return []string{digest(string(content))}
}
