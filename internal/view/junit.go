package view

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Skipped   int         `xml:"skipped,attr"`
	Time      string      `xml:"time,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Skipped *junitProblem `xml:"skipped"`
}

// junitProblem holds the log itself. In system-out, some CI systems would obey
// its attachment directives.
type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// JUnit writes a gate's junit.xml: a test case for each check and rule, one for
// the verdict and one for the teardown. Whatever is not a clean PASS holds a
// failure or an error.
func JUnit(w io.Writer, _ *gate.Gate, r *receipt.Result, fsys fs.FS) error {
	return writeJUnit(w, "", []Run{{Result: r, FS: fsys}})
}

// RunJUnit writes one JUnit file with a suite for each gate.
func RunJUnit(w io.Writer, runs []Run) error {
	return writeJUnit(w, "<!-- "+receipt.RunReportMark+" -->\n", runs)
}

func writeJUnit(w io.Writer, comment string, runs []Run) error {
	if len(runs) == 0 {
		runs = []Run{{Result: &receipt.Result{Gate: "gatekeeper", Teardown: receipt.Teardown{Confirmed: true}}}}
	}
	all := junitSuites{Name: "gatekeeper"}
	for _, run := range runs {
		suite := newJUnitSuite(run)
		all.Tests += suite.Tests
		all.Failures += suite.Failures
		all.Errors += suite.Errors
		all.Suites = append(all.Suites, suite)
	}
	data, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s%s\n", xml.Header, comment, data)
	}
	return err
}

func newJUnitSuite(run Run) junitSuite {
	r := run.Result
	suite := junitSuite{Name: shown(r.Gate), Time: fmt.Sprintf("%.3f", elapsed(r)), Timestamp: r.Started.UTC().Format("2006-01-02T15:04:05")}
	add := func(name string, seconds float64, c junitCase) {
		c.Name, c.Class, c.Time = shown(name), suite.Name, fmt.Sprintf("%.3f", seconds)
		suite.Cases = append(suite.Cases, c)
		suite.Tests++
		switch {
		case c.Failure != nil:
			suite.Failures++
		case c.Error != nil:
			suite.Errors++
		case c.Skipped != nil:
			suite.Skipped++
		}
	}
	add("verdict", 0, verdictCase(run))
	for _, c := range r.Checks {
		add("check "+c.Name, c.Seconds, checkCase(c, run.FS))
	}
	for _, rule := range r.Rules {
		var c junitCase
		if !rule.Passed {
			c.Failure = problem(string(rule.Code), rule.Message, shown(rule.Hint))
		}
		add("rule "+rule.Name, 0, c)
	}
	var teardown junitCase
	if !r.Teardown.Confirmed {
		teardown.Error = problem("teardown", "teardown is not confirmed", printed(func(p *printer) { p.leftBehind([]Run{run}) }))
	}
	add("teardown", 0, teardown)
	return suite
}

func verdictCase(run Run) junitCase {
	r := run.Result
	if r.Verdict == gate.Pass {
		return junitCase{}
	}
	cause := problem(r.Verdict.String(), verdictWord(r.Verdict)+": "+cmp.Or(why(r), meaning(r)),
		printed(func(p *printer) { p.causes(Run{Result: r, FS: run.FS}) }))
	if r.Verdict == gate.Fail {
		return junitCase{Failure: cause}
	}
	return junitCase{Error: cause}
}

func checkCase(c receipt.CheckResult, fsys fs.FS) junitCase {
	message := cmp.Or(c.Detail, outcomeWord(c.Outcome))
	switch c.Outcome {
	case receipt.CheckPassed:
		return junitCase{}
	case receipt.CheckSkipped, receipt.CheckNotRun:
		return junitCase{Skipped: problem("", message, "")}
	}
	log := text.Lines(strings.Join(tail(fsys, c.Log, 100), "\n"))
	if c.Outcome == receipt.CheckFailed {
		return junitCase{Failure: problem(string(gate.CheckFailed), message, log)}
	}
	return junitCase{Error: problem(string(c.Outcome), message, log)}
}

func problem(kind, message, body string) *junitProblem {
	return &junitProblem{Type: shown(kind), Message: shown(message), Text: body}
}

// printed returns what a printer would show.
func printed(print func(*printer)) string {
	var b strings.Builder
	print(&printer{w: &b})
	return strings.Trim(b.String(), "\n")
}
