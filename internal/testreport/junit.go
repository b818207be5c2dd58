package testreport

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

// maxElementDepth is far more than suites are ever nested.
const maxElementDepth = 200

// ReadJUnit reads a JUnit file. If any of it cannot be read, the error comes
// with the tests up to that point, which must never count as the whole run.
func ReadJUnit(data []byte) (Report, error) {
	data, err := readableXML(data)
	if err != nil {
		return Report{}, err
	}
	dec := xml.NewDecoder(bytes.NewReader(data))
	dec.CharsetReader = func(_ string, in io.Reader) (io.Reader, error) { return in, nil }
	var r junitReader
	for {
		token, err := dec.Token()
		switch {
		case errors.Is(err, io.EOF) && r.started:
			return r.report, nil
		case errors.Is(err, io.EOF):
			return r.report, errors.New("it holds no XML element")
		case err != nil:
			// The decoder's own message quotes the report, and could quote part of a secret.
			line, column := dec.InputPos()
			return r.report, fmt.Errorf("its XML is malformed or cut short, at line %d, column %d", line, column)
		}
		switch e := token.(type) {
		case xml.StartElement:
			if err := r.start(e); err != nil {
				return r.report, err
			}
		case xml.CharData:
			r.text(e)
		case xml.EndElement:
			r.end()
		}
	}
}

type junitReader struct {
	report       Report
	started      bool
	open         []element
	todoFailures int // how many todo tests have failed so far
}

// element is an XML element whose end has not been read yet.
type element struct {
	kind  string
	suite string
	test  *Test // the testcase that it is or lies in

	failures     int // what a suite says that it holds
	todoFailures int // the reader's count when the suite started
}

func (r *junitReader) start(e xml.StartElement) error {
	var in element
	if len(r.open) > 0 {
		outer := r.open[len(r.open)-1]
		in = element{suite: outer.suite, test: outer.test}
	}
	in.kind = e.Name.Local
	switch {
	case len(r.open) >= maxElementDepth:
		return errors.New("its elements are nested too deeply")
	case in.kind == "testsuite" || in.kind == "testsuites":
		r.started = true
		in.suite = inAnyRoom(attr(e, "name"))
		in.failures = count(attr(e, "failures"))
		in.todoFailures = r.todoFailures
		r.report.Faulty = r.report.Faulty || count(attr(e, "errors")) > 0
	case len(r.open) == 0:
		return errors.New("it does not start with <testsuites> or <testsuite>")
	case in.kind == "testcase":
		in.test = newTest(in.suite, e)
	case in.test == nil:
		r.report.Faulty = r.report.Faulty || in.isFailure()
	case in.isFailure():
		in.test.Failed = true
		in.test.Message = Shorten(attr(e, "message"))
	case in.kind == "skipped":
		in.test.Skipped = true
		in.test.Todo = attr(e, "type") == "todo"
		in.test.Message = cmp.Or(in.test.Message, Shorten(attr(e, "message")))
	}
	r.open = append(r.open, in)
	return nil
}

func (e element) isFailure() bool { return e.kind == "failure" || e.kind == "error" }

// text takes a failure's text as its message, where it has no other.
func (r *junitReader) text(data xml.CharData) {
	if len(r.open) == 0 {
		return
	}
	if in := r.open[len(r.open)-1]; in.isFailure() && in.test != nil && in.test.Message == "" {
		in.test.Message = Shorten(string(bytes.TrimSpace(data)))
	}
}

func (r *junitReader) end() {
	in := r.open[len(r.open)-1]
	r.open = r.open[:len(r.open)-1]
	r.report.Faulty = r.report.Faulty || in.failures > r.todoFailures-in.todoFailures
	if in.kind != "testcase" {
		return
	}
	t := *in.test
	if t.Todo && t.Failed { // Node counts it in its suite's failures, but the run passes
		t.Failed = false
		r.todoFailures++
	}
	_, unloaded := t.unloaded()
	t.LoadFailure = unloaded && t.Failed
	// Node lists a file that exits before its tests as one passing test. pytest
	// leaves an entry without a name for a test that stopped the run.
	if t.Passed() && (t.isNodeFile() || t.Class == "" && t.Name == "") {
		return
	}
	r.report.Tests = append(r.report.Tests, t)
}

func newTest(suite string, e xml.StartElement) *Test {
	status := strings.ToLower(attr(e, "status")) // GoogleTest and CTest may say it only here
	seconds, err := strconv.ParseFloat(attr(e, "time"), 64)
	if err != nil || math.IsNaN(seconds) || seconds < 0 || seconds > math.MaxInt32 {
		seconds = 0
	}
	return &Test{
		Suite:   suite,
		Class:   inAnyRoom(attr(e, "classname")),
		Name:    inAnyRoom(attr(e, "name")),
		Failed:  among("fail,failed,failure,error", status),
		Skipped: among("notrun,disabled,skipped", status),
		Seconds: seconds,
	}
}

func attr(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// count reads a suite's counter. One that is oddly written, but not zero,
// counts as very many.
func count(text string) int {
	if !strings.ContainsAny(text, "123456789") {
		return 0
	}
	if n, err := strconv.Atoi(text); err == nil && n > 0 {
		return n
	}
	return math.MaxInt
}
