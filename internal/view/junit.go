package view

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

type junitCounts struct{ tests, failures, errors, skipped int }

func (n *junitCounts) add(c junitCase) {
	n.tests++
	switch {
	case c.Failure != nil:
		n.failures++
	case c.Error != nil:
		n.errors++
	case c.Skipped != nil:
		n.skipped++
	}
}

// junitSuite yields its cases each time that it is asked, so that it can be
// counted and then written without being held in memory.
type junitSuite struct {
	name      string
	seconds   float64
	timestamp string
	each      func(visit func(junitCase)) error
	junitCounts
}

type junitCase struct {
	XMLName    xml.Name         `xml:"testcase"`
	Name       string           `xml:"name,attr"`
	Class      string           `xml:"classname,attr"`
	Time       string           `xml:"time,attr"`
	Properties *junitProperties `xml:"properties"`
	Failure    *junitProblem    `xml:"failure"`
	Error      *junitProblem    `xml:"error"`
	Skipped    *junitProblem    `xml:"skipped"`
}

// junitProperties holds how a test ended before the change.
type junitProperties struct {
	Before junitProperty `xml:"property"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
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
// failure or an error. Each tests block adds a suite with a case for each test.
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
	var suites []*junitSuite
	for _, run := range runs {
		suites = append(suites, junitSuites(run)...)
	}
	var total junitCounts
	for _, suite := range suites {
		err := suite.each(func(c junitCase) {
			suite.add(c)
			total.add(c)
		})
		if err != nil {
			return err
		}
	}
	p := &printer{w: w}
	p.raw(fmt.Sprintf("%s%s<testsuites name=\"gatekeeper\" tests=\"%d\" failures=\"%d\" errors=\"%d\">\n", xml.Header, comment, total.tests, total.failures, total.errors))
	for _, suite := range suites {
		p.err = cmp.Or(p.err, suite.write(w))
	}
	p.raw("</testsuites>\n")
	return p.err
}

func (s *junitSuite) write(w io.Writer) error {
	start := xml.StartElement{Name: xml.Name{Local: "testsuite"}}
	for _, attr := range [][2]string{
		{"name", shown(s.name)}, {"tests", strconv.Itoa(s.tests)}, {"failures", strconv.Itoa(s.failures)}, {"errors", strconv.Itoa(s.errors)},
		{"skipped", strconv.Itoa(s.skipped)}, {"time", fmt.Sprintf("%.3f", s.seconds)}, {"timestamp", s.timestamp},
	} {
		start.Attr = append(start.Attr, xml.Attr{Name: xml.Name{Local: attr[0]}, Value: attr[1]})
	}
	enc := xml.NewEncoder(w)
	enc.Indent("  ", "  ")
	err := enc.EncodeToken(start)
	readErr := s.each(func(c junitCase) { err = cmp.Or(err, enc.Encode(c)) })
	err = cmp.Or(err, readErr, enc.EncodeToken(start.End()), enc.Close())
	_, lastErr := io.WriteString(w, "\n")
	return cmp.Or(err, lastErr)
}

// junitSuites returns the suite of a gate, and one for each of its tests blocks.
func junitSuites(run Run) []*junitSuite {
	r := run.Result
	started := r.Started.UTC().Format("2006-01-02T15:04:05")
	suites := []*junitSuite{{name: r.Gate, seconds: elapsed(r), timestamp: started, each: func(visit func(junitCase)) error {
		gateCases(run, visit)
		return nil
	}}}
	for _, c := range r.Checks {
		if c.Tests == nil {
			continue
		}
		suites = append(suites, &junitSuite{name: r.Gate + "/" + c.Name, seconds: c.Seconds, timestamp: started, each: func(visit func(junitCase)) error {
			return eachTest(run.FS, c, func(t *receipt.TestResult) { visit(testCase(t)) })
		}})
	}
	return suites
}

func testCase(t *receipt.TestResult) junitCase {
	c := junitCase{Name: shown(cmp.Or(t.Name, t.ID)), Class: shown(t.Class), Time: fmt.Sprintf("%.3f", t.Seconds)}
	if t.Before != "" {
		c.Properties = &junitProperties{junitProperty{"before", shown(string(t.Before))}}
	}
	switch now := cmp.Or(t.After, t.Merged); {
	case failsNow(t) && t.Expected:
		c.Skipped = problem("", "failed, as expected", "")
	case failsNow(t):
		message, _, _ := strings.Cut(t.Message, "\n")
		c.Failure = problem(string(gate.CheckFailed), cmp.Or(clip(message, 200), "failed"), shown(t.Message))
	case now == receipt.TestSkipped:
		c.Skipped = problem("", "skipped", "")
	case now != receipt.TestPassed:
		c.Skipped = problem("", "did not run after the change", "")
	}
	return c
}

func gateCases(run Run, visit func(junitCase)) {
	r := run.Result
	add := func(name string, seconds float64, c junitCase) {
		c.Name = shown(name)
		c.Class = shown(r.Gate)
		c.Time = fmt.Sprintf("%.3f", seconds)
		visit(c)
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
