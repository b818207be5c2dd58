package policy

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

// report is a JUnit file.
type report struct {
	tests  []test
	faulty bool // a suite counts or holds a failure or an error
}

// test is a testcase element.
type test struct {
	suite, class, name string
	failed, skipped    bool
	message            string // of its failure, error or skip
}

// id names the test from one run to the next.
func (t test) id() string {
	if group := cmp.Or(t.class, t.suite); group != "" && group != t.name {
		return group + "." + t.name
	}
	return t.name
}

func (r report) failed() []string {
	var ids []string
	for _, t := range r.tests {
		if t.failed {
			ids = append(ids, t.id())
		}
	}
	return ids
}

// parseReport reads a JUnit file. With an error, it returns what came before.
func parseReport(data []byte) (report, error) {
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
	var r report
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
				r.faulty = r.faulty || positive(attr(e, "failures")) || positive(attr(e, "errors"))
			case len(open) == 1:
				return r, errors.New("it does not start with <testsuites> or <testsuite>")
			case kind == "testcase":
				in.test = len(r.tests)
				r.tests = append(r.tests, newTest(in.suite, e))
			case in.test < 0:
				r.faulty = r.faulty || kind == "failure" || kind == "error"
			case kind == "failure" || kind == "error":
				r.tests[in.test].failed, r.tests[in.test].message = true, attr(e, "message")
			case kind == "skipped":
				r.tests[in.test].skipped, r.tests[in.test].message = true, attr(e, "message")
			}
			open = append(open, in)
		}
	}
}

func newTest(suite string, e xml.StartElement) test {
	status := strings.ToLower(attr(e, "status")) // GoogleTest and CTest may say it only here
	return test{
		suite: suite, class: inAnyRoom(attr(e, "classname")), name: inAnyRoom(attr(e, "name")),
		failed:  among("fail failed failure error", status),
		skipped: among("notrun disabled skipped", status),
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
