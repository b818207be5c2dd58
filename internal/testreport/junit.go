package testreport

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gatekeeper/internal/gate"
)

// maxElementDepth is far more than suites are ever nested.
const maxElementDepth = 200

// Report is a JUnit file.
type Report struct {
	Tests  []Test
	Faulty bool // a suite counts or holds a failure or an error
}

// Test is a testcase element.
type Test struct {
	Suite, Class, Name string
	Failed, Skipped    bool
	Message            string // of its failure, error or skip

	File    string // from the repository's root, where it is known
	Native  string // the framework's own id, such as a.py::Class::test
	Seconds float64
	// LoadFailure marks an entry that is no test: it stands for a file or a
	// package that could not be loaded or compiled.
	LoadFailure bool
}

// ID names the test from one run to the next.
func (t Test) ID() string {
	if group := cmp.Or(t.Class, t.Suite); group != "" && group != t.Name {
		return group + "." + t.Name
	}
	return t.Name
}

func (r Report) Failed() []string {
	var ids []string
	for _, t := range r.Tests {
		if t.Failed {
			ids = append(ids, t.ID())
		}
	}
	return ids
}

// ReadJUnit reads a JUnit file. With an error, it returns what came before.
func ReadJUnit(data []byte) (Report, error) {
	dec := xml.NewDecoder(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)))
	dec.CharsetReader = func(label string, in io.Reader) (io.Reader, error) {
		// A declaration that could be read is not, or no longer, in UTF-16.
		if !bytes.HasPrefix(data, []byte("<")) || strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return in, nil
		}
		encoding, err := htmlindex.Get(label)
		if err != nil {
			return nil, err
		}
		return encoding.NewDecoder().Reader(in), nil
	}
	// scope is what an open element lies within.
	type scope struct {
		suite string
		test  int // -1 outside any
	}
	var r Report
	open, rooted := []scope{{test: -1}}, false
	for {
		token, err := dec.Token()
		switch {
		case errors.Is(err, io.EOF) && rooted:
			return r, nil
		case errors.Is(err, io.EOF):
			return r, errors.New("it holds no XML element")
		case err != nil:
			// The decoder's own message quotes the report, and could quote part of a secret.
			line, column := dec.InputPos()
			return r, fmt.Errorf("its XML is malformed, cut short or in an unknown encoding, at line %d, column %d", line, column)
		}
		switch e := token.(type) {
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.StartElement:
			in, kind := open[len(open)-1], e.Name.Local
			isSuite := kind == "testsuite" || kind == "testsuites"
			switch {
			case len(open) > maxElementDepth:
				return r, errors.New("its elements are nested too deeply")
			case isSuite:
				rooted, in.suite = true, inAnyRoom(attr(e, "name"))
				r.Faulty = r.Faulty || positive(attr(e, "failures")) || positive(attr(e, "errors"))
			case len(open) == 1:
				return r, errors.New("it does not start with <testsuites> or <testsuite>")
			case kind == "testcase":
				in.test = len(r.Tests)
				r.Tests = append(r.Tests, newTest(in.suite, e))
			case in.test < 0:
				r.Faulty = r.Faulty || kind == "failure" || kind == "error"
			case kind == "failure" || kind == "error":
				r.Tests[in.test].Failed, r.Tests[in.test].Message = true, attr(e, "message")
			case kind == "skipped":
				r.Tests[in.test].Skipped, r.Tests[in.test].Message = true, attr(e, "message")
			}
			open = append(open, in)
		}
	}
}

func newTest(suite string, e xml.StartElement) Test {
	status := strings.ToLower(attr(e, "status")) // GoogleTest and CTest may say it only here
	return Test{
		Suite: suite, Class: inAnyRoom(attr(e, "classname")), Name: inAnyRoom(attr(e, "name")),
		Failed:  among("fail failed failure error", status),
		Skipped: among("notrun disabled skipped", status),
	}
}

// inAnyRoom drops the room from a name that holds an absolute path, since the
// red run and the green one are in different rooms.
func inAnyRoom(name string) string {
	parts := strings.Split(name, gate.RoomRoot+"/")
	for i := 1; i < len(parts); i++ {
		_, parts[i], _ = strings.Cut(parts[i], "/")
	}
	return strings.Join(parts, "")
}

func attr(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func positive(count string) bool { return strings.ContainsAny(count, "123456789") }
