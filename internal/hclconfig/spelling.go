package hclconfig

import (
	"strings"
	"unicode/utf8"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/text/unicode/norm"
)

// HCL rewrites every string to Unicode's composed form (NFC), but a command
// must name a file byte for byte. So on the way in, each character that HCL
// would rewrite is shifted into planes that Unicode leaves unassigned, and on
// the way out it is shifted back.
const shift = 0x40000

// protectSpelling returns text that HCL leaves as it is.
func protectSpelling(s string) string {
	if norm.NFC.IsNormalString(s) {
		return s
	}
	var out strings.Builder
	for s != "" {
		end := max(1, norm.NFC.NextBoundaryInString(s, true))
		letter := s[:end] // with its accents
		if !norm.NFC.IsNormalString(letter) {
			letter = strings.Map(func(r rune) rune {
				if r >= utf8.RuneSelf && r < shift {
					return r + shift
				}
				return r
			}, letter)
		}
		out.WriteString(letter)
		s = s[end:]
	}
	return out.String()
}

func isShifted(r rune) bool { return r >= shift+utf8.RuneSelf && r < 2*shift }

// restoreSpelling undoes [protectSpelling].
func restoreSpelling(s string) string {
	if !strings.ContainsFunc(s, isShifted) {
		return s
	}
	return strings.Map(func(r rune) rune {
		if isShifted(r) {
			return r - shift
		}
		return r
	}, s)
}

// composed returns a value with all its text in the composed form. The facts
// of a run have that form, so an assertion matches either spelling of a path.
func composed(v cty.Value) cty.Value {
	out, _ := cty.Transform(v, func(_ cty.Path, v cty.Value) (cty.Value, error) { // this never fails
		switch t := v.Type(); {
		case !v.IsKnown() || v.IsNull():
		case t == cty.String:
			return cty.StringVal(restoreSpelling(v.AsString())), nil
		case (t.IsObjectType() || t.IsMapType()) && v.LengthInt() > 0:
			entries := map[string]cty.Value{}
			for key, entry := range v.AsValueMap() {
				entries[restoreSpelling(key)] = entry
			}
			if t.IsMapType() {
				return cty.MapVal(entries), nil
			}
			return cty.ObjectVal(entries), nil
		}
		return v, nil
	})
	return out
}
