package hclconfig

import (
	"errors"
	"io/fs"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
)

// maxDuration keeps sums of durations from overflowing.
const maxDuration = gate.Duration(365 * 24 * time.Hour)

// text takes only a string: false or 1.10 would not come out as they were meant.
func (b *block) text(v cty.Value, at hcl.Range, what string, valid validator) (string, bool) {
	switch {
	case !v.IsKnown():
		return "", false
	case v.IsNull():
		b.report.errorf(at, "%s must be a string, not null", what)
		return "", false
	case v.Type() != cty.String:
		d := b.report.errorf(at, "%s must be a string, not a %s", what, kind(v))
		if v.Type().IsPrimitiveType() {
			d.hint("put it in quotes")
		}
		return "", false
	}
	s := restoreSpelling(v.AsString())
	err := valid(s)
	if strings.Contains(s, "\x00") {
		err = errNUL
	}
	if err != nil {
		b.report.errorf(at, "%s: %v", what, err)
		return "", false
	}
	return s, true
}

// kind names a value's type as people think of it.
func kind(v cty.Value) string {
	switch t := v.Type(); {
	case t.IsTupleType():
		return "list"
	case t.IsObjectType():
		return "map"
	default:
		return t.FriendlyName()
	}
}

func (b *block) str(name string, valid validator) string {
	v, ok := b.known(name)
	if !ok {
		return ""
	}
	s, _ := b.text(v, b.at(name), name, valid)
	return s
}

// list returns nil only if the attribute is absent.
func (b *block) list(name string, valid validator) []string {
	v, ok := b.known(name)
	if v.IsNull() {
		return nil
	}
	items := []string{}
	if !ok {
		return items
	}
	if t := v.Type(); !t.IsTupleType() && !t.IsListType() && !t.IsSetType() {
		b.errorf(name, "%s must be a list of strings, not a %s", name, kind(v)).hint(`write %s = ["…"]`, name)
		return items
	}
	for i, item := range v.AsValueSlice() {
		if s, ok := b.text(item, b.atItem(name, i), "an item of "+name, valid); ok {
			items = append(items, s)
		}
	}
	return items
}

// globs is list for patterns. It refuses a list that only takes back, and so selects nothing.
func (b *block) globs(name string) []string {
	globs := b.list(name, glob.Validate)
	selects := slices.ContainsFunc(globs, func(g string) bool { return !strings.HasPrefix(g, "!") })
	// An item that is unknown, or was refused, may be the one that selects.
	if v := b.value(name); len(globs) > 0 && !selects && v.IsWhollyKnown() && v.LengthInt() == len(globs) {
		b.errorf(name, `%s can match nothing: a "!" only takes back from the patterns before it`, name).
			hint(`start the list with what to select, such as "**"; it replaces any default`)
	}
	return globs
}

// refuseEmpty is for an attribute where an empty list could be read two ways.
func (b *block) refuseEmpty(name string) {
	if v, ok := b.known(name); ok && v.CanIterateElements() && v.LengthInt() == 0 {
		b.errorf(name, "%s is empty", name).hint("name at least one")
	}
}

// fallbacks reads a string or a list of them.
func (b *block) fallbacks(name string, valid validator) []string {
	if v, ok := b.known(name); ok && v.Type() == cty.String {
		return []string{b.str(name, valid)}
	}
	b.refuseEmpty(name)
	return b.list(name, valid)
}

func (b *block) stringMap(name string, validKey, validValue validator) map[string]string {
	v, ok := b.known(name)
	if !ok {
		return nil
	}
	if t := v.Type(); !t.IsObjectType() && !t.IsMapType() {
		b.errorf(name, "%s must be a map of strings, not a %s", name, kind(v)).hint(`write %s = { NAME = "value" }`, name)
		return nil
	}
	entries, out := v.AsValueMap(), map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if err := validKey(key); err != nil {
			b.errorf(name, "%s: %v", name, err)
		}
		entry := entries[key]
		if converted, err := convert.Convert(entry, cty.String); err == nil {
			entry = converted
		}
		out[key], _ = b.text(entry, b.at(name), name+"."+key, validValue)
	}
	return out
}

func (b *block) boolean(name string, fallback bool) bool {
	v, ok := b.known(name)
	if !ok {
		return fallback
	}
	v, err := convert.Convert(v, cty.Bool)
	if err != nil {
		b.errorf(name, "%s must be true or false", name)
		return fallback
	}
	return v.True()
}

// count reads a whole number from 1 to most.
func (b *block) count(name string, fallback, most int) int {
	v, ok := b.known(name)
	if !ok {
		return fallback
	}
	if v, err := convert.Convert(v, cty.Number); err == nil {
		if n, accuracy := v.AsBigFloat().Int64(); accuracy == big.Exact && n >= 1 && n <= int64(most) {
			return int(n)
		}
	}
	b.errorf(name, "%s must be a whole number from 1 to %d", name, most)
	return fallback
}

func (b *block) duration(name string, fallback gate.Duration) gate.Duration {
	v, ok := b.known(name)
	if !ok {
		return fallback
	}
	var d gate.Duration
	_, notNumber := convert.Convert(v, cty.Number)
	switch {
	case notNumber == nil:
		b.errorf(name, `%s needs a unit, such as "20m" or "90s"`, name)
	case v.Type() != cty.String || d.UnmarshalText([]byte(v.AsString())) != nil:
		b.errorf(name, `%s must be a duration, such as "90s", "20m" or "1h30m"`, name)
	case d <= 0 || d > maxDuration:
		b.errorf(name, "%s must be more than zero and at most %s", name, maxDuration)
	default:
		return d
	}
	return fallback
}

// file reads the operator's file that an attribute names.
func (b *block) file(name string) (path string, content []byte, err error) {
	written := b.str(name, notBlank)
	if written == "" {
		return "", nil, nil
	}
	content, err = b.files.read(written)
	b.budget.spend(float64(len(content)), b.at(name))
	return b.files.abs(written), content, err
}

// fileIfThere is file for one whose absence fails the gate, not the gate file.
func (b *block) fileIfThere(name string) (path string, content []byte) {
	path, content, err := b.file(name)
	if errors.Is(err, fs.ErrNotExist) {
		b.report.warnf(b.at(name), "%v", err).hint("the gate fails until it exists")
	} else if err != nil {
		b.errorf(name, "%v", err)
	}
	return path, content
}
