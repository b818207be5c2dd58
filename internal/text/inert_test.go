package text

import "testing"

func TestNoLineIsACICommand(t *testing.T) {
	for line, want := range map[string]string{
		"::error::x":                `\::error::x`,
		" \t\u00a0::add-mask::x":    " \t\u00a0\\::add-mask::x",
		"a ##[group]b ###VSO[c] d":  `a ##\[group]b ###VSO\[c] d`,
		"##teamcity[buildStatus]":   `##teamcity\[buildStatus]`,
		"::1 is std::vector's a[0]": `\::1 is std::vector's a[0]`,
		"::1":                       "::1",
		"## [1.0] tests/a.py::b::c": "## [1.0] tests/a.py::b::c",
	} {
		if got := Line(line); got != want || Line(got) != got {
			t.Errorf("Line(%q) = %q, want %q", line, got, want)
		}
	}
}
