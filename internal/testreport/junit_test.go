package testreport

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func realReport(t *testing.T, name string) Report {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name + ".xml")
	if err != nil {
		t.Fatal(err)
	}
	r, err := ReadJUnit(data)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return r
}

// Each pair of reports was written by the real tool, before and after a fix.
func TestATrueFixLosesNoTest(t *testing.T) {
	for tool, want := range map[string]struct {
		change      string
		loadFailure bool
	}{
		"go-junit-report": {"fixed TestAdd", true},
		"gotestsum":       {"fixed TestAdd", true},
		"node":            {"fixed adds", true},
		"node-todo":       {"fixed adds", false},
		"mocha-hook":      {"fixed adds", false},
		"unittest":        {"fixed test_adds, fixed test_rows", false},
	} {
		red := realReport(t, tool+"-red")
		green := realReport(t, tool+"-green")
		if got := describe(Compare(red, green)); got != want.change || green.Faulty || green.Failed() != nil {
			t.Errorf("%s: got %q, %+v", tool, got, green)
		}
		for _, test := range red.Tests {
			if test.Failed && test.LoadFailure != want.loadFailure {
				t.Errorf("%s: got %+v", tool, test)
			}
		}
	}
}

func TestAFileIsNotATest(t *testing.T) {
	for _, name := range []string{"node-exit", "pytest-not-found"} {
		if r := realReport(t, name); len(r.Tests) > 0 {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}

func TestControlCharactersAreRead(t *testing.T) {
	for written, want := range map[string]string{"\x1b": "␛", "&#27;": "␛", "&#x1B;": "␛", "\x00": "␀", "\xff": "\ufffd", "&#xFFFF;": "\ufffd", "&#233;": "é"} {
		r, err := ReadJUnit([]byte(`<?xml version="1.1"?><testsuite><testcase name="a"><failure message="` + written + `">` + written + `</failure></testcase><testcase name="b"/></testsuite>`))
		if err != nil || len(r.Tests) != 2 || r.Tests[0].Message != want {
			t.Errorf("%q: got %+v, %v", written, r, err)
		}
	}
}

func TestShortenKeepsWholeLines(t *testing.T) {
	const line = "the secret is hunter2"
	for _, message := range []string{strings.Repeat(line+"\n", 500), strings.Repeat(line, 500) + "\n" + line} {
		short := Shorten(message)
		if len(short) > 2100 || !strings.Contains(short, line) {
			t.Errorf("got %d bytes: %q", len(short), short)
		}
		for kept := range strings.SplitSeq(short, "\n") {
			if kept != line && kept != "[…]" {
				t.Errorf("a line was cut: %q", kept)
			}
		}
	}
}

func FuzzJUnit(f *testing.F) {
	paths, _ := filepath.Glob("testdata/*.xml")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Add([]byte("\xef\xbb\xbf<testsuite><testcase name='\xff&#27;' time='NaN'/></testsuite>"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := ReadJUnit(data)
		if err != nil {
			return
		}
		var again Report
		encoded, err := json.Marshal(r)
		if err != nil || json.Unmarshal(encoded, &again) != nil || !reflect.DeepEqual(r, again) {
			t.Errorf("%+v does not survive JSON: %v", r, err)
		}
		if got := describe(Compare(r, r)); got != "" {
			t.Errorf("a report differs from itself: %s", got)
		}
		if d := Compare(r, Report{}); len(d.Fixed)+len(d.Added)+len(d.Skipped) > 0 {
			t.Errorf("an empty report has tests: %+v", d)
		}
	})
}
