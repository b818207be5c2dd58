package framework

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"gatekeeper/internal/framework/jssource"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/testreport"
)

// jsRecord is one line of the file that js/results.cjs writes for each runner process.
type jsRecord struct {
	Kind    string  `json:"kind"`
	Filter  string  `json:"filter"` // of a start record: how the command selects tests by name
	Count   int     `json:"count"`  // of an end record: the records between the two
	File    string  `json:"file"`
	Name    string  `json:"name"`
	Message string  `json:"message"`
	Seconds float64 `json:"seconds"`
}

// jsProcess holds the results of one runner process.
type jsProcess struct {
	tests []testreport.Test
	empty []string // files that ended well without reporting a test
	// filter is the message of the tests that the command leaves out by name. It
	// also starts that of each load failure, so that a later run can be compared.
	filter string
}

const jsFilterPrefix = "the command runs only the tests that match "

func (j javaScript) Read(run Run, outputs []gate.File, sources Sources) (testreport.Report, error) {
	if len(outputs) == 0 {
		return testreport.Report{}, fmt.Errorf("%s did not start: %w", j.title, fs.ErrNotExist)
	}
	var parts []testreport.Report
	var firstErr error
	for _, output := range slices.SortedFunc(slices.Values(outputs), func(a, b gate.File) int { return cmp.Compare(a.Path, b.Path) }) {
		var p jsProcess
		err := p.read(output.Data)
		if err != nil {
			err = fmt.Errorf("the results of %s %w", j.title, err)
		} else if j.dialect == jssource.Node && len(run.Only) == 0 {
			err = p.addUnreported(sources)
		}
		firstErr = cmp.Or(firstErr, err)
		parts = append(parts, testreport.Report{Tests: p.tests})
	}
	if len(parts) == 1 {
		return parts[0], firstErr
	}
	return testreport.Join(parts...), firstErr
}

// read returns an error that continues the words "the results". It never quotes
// them, because they could hold part of a secret.
func (p *jsProcess) read(data []byte) error {
	number := 0
	ended := false
	unloaded := map[string]bool{}
	for line := range bytes.Lines(data) {
		number++
		if !bytes.HasSuffix(line, []byte("\n")) && !ended {
			break
		}
		var r jsRecord
		if json.Unmarshal(line, &r) != nil || ended || (r.Kind == "start") != (number == 1) {
			return fmt.Errorf("are malformed in line %d", number)
		}
		t := jsTest(r.File, r.Name)
		t.Seconds = r.Seconds
		t.Message = testreport.Shorten(r.Message)
		switch r.Kind {
		case "start":
			if r.Filter != "" {
				p.filter = jsFilterPrefix + strings.ReplaceAll(r.Filter, "\n", " ")
			}
			continue
		case "end":
			if r.Count != number-2 {
				return fmt.Errorf("are malformed: they hold %d entries, and should hold %d", number-2, r.Count)
			}
			ended = true
			continue
		case "empty":
			p.empty = append(p.empty, r.File)
			continue
		case "unloaded":
			if unloaded[r.File] {
				continue
			}
			unloaded[r.File] = true
			t = p.loadFailure(r.File, r.Message)
		case "passed":
		case "failed":
			t.Failed = true
		case "skipped", "todo":
			t.Skipped = true
			t.Todo = r.Kind == "todo"
		case "filtered":
			t.Skipped = true
			t.Message = p.filter
		default:
			return fmt.Errorf("are malformed in line %d", number)
		}
		if t.Name == "" {
			return fmt.Errorf("are malformed: the test in line %d has no name", number)
		}
		p.tests = append(p.tests, t)
	}
	if !ended {
		return errors.New("are cut off: it exited or was killed before its tests ended")
	}
	return nil
}

// jsTest names a test by its file and its titles, which are joined by [jssource.Separator].
func jsTest(file, name string) testreport.Test {
	t := testreport.Test{Class: file, Name: name, File: file}
	if file != "" {
		t.Native = file + jssource.Separator + name
	}
	return t
}

func (p *jsProcess) loadFailure(file, message string) testreport.Test {
	file = cmp.Or(file, "unknown file")
	message = testreport.Shorten(message)
	if p.filter != "" {
		message = p.filter + "\n" + message
	}
	return testreport.Test{Class: file, Name: file, File: file, Native: file, Failed: true, LoadFailure: true, Message: message}
}

// addUnreported adds what node:test is silent about. It treats a file that exits
// early like one that holds no tests, and since Node 22 it does not list the
// tests that the command leaves out by name.
func (p *jsProcess) addUnreported(sources Sources) error {
	files := p.empty
	reported := map[string]bool{}
	if p.filter != "" {
		for _, t := range p.tests {
			if !t.LoadFailure {
				reported[t.Native] = true
				files = append(files, t.File)
			}
		}
	}
	slices.Sort(files)
	files = slices.DeleteFunc(slices.Compact(files), func(file string) bool { return !jsHas(sources, file) })
	if len(files) == 0 {
		return nil
	}
	contents, err := sources.Read(files)
	if err != nil {
		return err
	}
	for _, file := range contents {
		for _, name := range jssource.Parse(file.Path, file.Data).Declared() {
			if p.filter == "" {
				p.tests = append(p.tests, p.loadFailure(file.Path, "the file exited before it reported a test"))
				break
			}
			if t := jsTest(file.Path, name); !reported[t.Native] {
				t.Skipped = true
				t.Message = p.filter
				p.tests = append(p.tests, t)
			}
		}
	}
	return nil
}

func (j javaScript) Declared(failure testreport.Test, after testreport.Report, sources Sources) ([]testreport.Test, error) {
	source, err := jsSourceOf(failure.File, sources)
	if source == nil {
		return nil, err
	}
	// A filter counts only if both runs had it, since a patch can edit the test script.
	leftOut := map[string]bool{}
	if filter, _, _ := strings.Cut(failure.Message, "\n"); strings.HasPrefix(filter, jsFilterPrefix) {
		for _, t := range after.Tests {
			if t.File == failure.File && t.Skipped && t.Message == filter {
				leftOut[t.Name] = true
			}
		}
	}
	var tests []testreport.Test
	for _, name := range jssource.Parse(source.Path, source.Data).Declared() {
		if !leftOut[name] {
			tests = append(tests, jsTest(failure.File, name))
		}
	}
	return tests, nil
}

func jsHas(sources Sources, file string) bool {
	_, found := slices.BinarySearch(sources.Paths(), file)
	return found
}

// jsSourceOf returns the file of the checkout behind one that a runner named, or
// nil. For a compiled file, such as dist/a.test.js, that is the source whose
// path ends most like it.
func jsSourceOf(file string, sources Sources) (*gate.File, error) {
	if !jsHas(sources, file) {
		if file = jsCompiledFrom(file, sources.Paths()); file == "" {
			return nil, nil
		}
	}
	files, err := sources.Read([]string{file})
	if err != nil || len(files) == 0 || files[0].Mode == gate.ModeSymlink || files[0].Mode == gate.ModeDeleted {
		return nil, err
	}
	return &files[0], nil
}

func jsCompiledFrom(file string, paths []string) string {
	for tail := strings.TrimSuffix(file, path.Ext(file)); tail != ""; _, tail, _ = strings.Cut(tail, "/") {
		var found []string
		for _, p := range paths {
			if jssource.IsScript(p) && strings.HasSuffix("/"+strings.TrimSuffix(p, path.Ext(p)), "/"+tail) {
				found = append(found, p)
			}
		}
		if len(found) == 1 {
			return found[0]
		}
	}
	return ""
}
