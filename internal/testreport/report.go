// Package testreport holds the results of a test run, test by test. It reads
// them from JUnit files, and compares the results of two runs.
package testreport

import (
	"cmp"
	"slices"
	"strings"
)

// Report holds the results of one run.
type Report struct {
	Tests  []Test `json:"tests"`
	Faulty bool   `json:"faulty,omitempty"` // a suite counts or holds a failure or an error
}

// Test is one entry of a report. Several may have the same id.
type Test struct {
	Suite   string `json:"suite,omitempty"`
	Class   string `json:"class,omitempty"`
	Name    string `json:"name"`
	Failed  bool   `json:"failed,omitempty"`
	Skipped bool   `json:"skipped,omitempty"`
	Message string `json:"message,omitempty"` // of its failure, error or skip; see [Shorten]

	File    string  `json:"file,omitempty"`   // from the repository's root, where it is known
	Native  string  `json:"native,omitempty"` // the framework's own id, such as a.py::Class::test
	Seconds float64 `json:"seconds,omitempty"`
	// LoadFailure marks an entry that is no test: it stands for a file or a
	// package that could not be loaded or compiled.
	LoadFailure bool `json:"load_failure,omitempty"`
	// Declares is for a load failure: the framework's own ids of the tests that
	// the run would have had in its place, one on each line, where they are known.
	Declares string `json:"declares,omitempty"`
	// Todo marks a skipped entry that is only a reminder, so a later run may lack it.
	Todo bool `json:"todo,omitempty"`
}

// ID is the name under which the test is shown.
func (t Test) ID() string {
	if group := cmp.Or(t.Class, t.Suite); group != "" && group != t.Name {
		return group + "." + t.Name
	}
	return t.Name
}

// Passed reports whether the test ran and did not fail.
func (t Test) Passed() bool { return !t.Failed && !t.Skipped }

// Failed returns the id of each test that failed.
func (r Report) Failed() []string {
	var ids []string
	for _, t := range r.Tests {
		if t.Failed {
			ids = append(ids, t.ID())
		}
	}
	return ids
}

// Join makes one report of the parts of one run.
func Join(reports ...Report) Report {
	if len(reports) == 1 {
		return reports[0]
	}
	var joined Report
	var lists [][]Test
	for _, r := range reports {
		lists = append(lists, r.Tests)
		joined.Faulty = joined.Faulty || r.Faulty
	}
	joined.Tests = slices.Concat(lists...)
	return joined
}

const maxMessageBytes = 2048

// Shorten bounds a message to about 2 KB. It keeps or drops whole lines,
// because secrets are masked later, and half of a secret would not be found.
func Shorten(message string) string {
	if len(message) <= maxMessageBytes {
		return strings.Clone(message) // so that it keeps no larger text in memory
	}
	const gap = "[…]\n"
	var kept strings.Builder
	for line := range strings.Lines(message) {
		if kept.Len()+len(line) <= maxMessageBytes {
			kept.WriteString(line)
			continue
		}
		kept.WriteString(gap)
		if kept.Len() > maxMessageBytes/2 {
			break
		}
	}
	return strings.TrimSuffix(kept.String(), "\n")
}
