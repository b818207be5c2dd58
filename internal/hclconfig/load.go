// Package hclconfig reads a gate file into [gate.Gate] values. No other
// package evaluates HCL.
package hclconfig

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"gatekeeper/internal/gate"
)

// DefaultName is the gate file of a folder.
const DefaultName = "gate.hcl"

// Options are what a gate file is read with.
type Options struct {
	Vars     []string // name=value
	VarFiles []string
	Environ  []string // where GATEKEEPER_VAR_* are looked up; nil reads none
	// Inspect reads a file that is not going to run. A variable may then lack
	// a value; what depends on it is left empty, and its [Origin] says so.
	Inspect bool
	// Revision, if set, holds the gate file and what it reads in place of the
	// disk. Values for variables that it does not declare are ignored.
	Revision Tree
}

// File is a gate file with everything resolved.
type File struct {
	Path     string // absolute
	Gates    []*gate.Gate
	Hosts    []gate.Host
	Reads    []string // the operator's files that it reads; absolute
	Warnings Diagnostics
	Empty    []string // gate blocks whose for_each makes no gate

	Inspection Inspection // only with [Options.Inspect]
}

// loader holds the state of one [Load].
type loader struct {
	opts       Options
	report     reporter
	files      *files
	budget     *budget
	gates      int // how many there are so far
	functions  map[string]function.Function
	variables  map[string]*variable
	varValues  cty.Value
	locals     map[string]*local
	hosts      []*gate.Host
	empty      []string
	owners     map[*gate.Gate]*owner
	hostOwners []*owner
}

// Locate returns the gate file that a command's PATH names.
func Locate(path string) (string, error) {
	path = cmp.Or(path, ".")
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		path = filepath.Join(path, DefaultName)
		_, err = os.Stat(path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", gate.Reasonf(gate.BadConfig, "there is no gate file at %s", path).
			WithHint("name a gate file or its folder, or write one with: gatekeeper init")
	}
	return path, err
}

// Load reads a gate file, or the gate.hcl of a folder. Mistakes in it come
// back together, as [Diagnostics]. With a Revision, path is the file's own,
// and absolute.
func Load(path string, opts Options) (*File, error) {
	l := &loader{opts: opts, budget: &budget{left: maxWork}, owners: map[*gate.Gate]*owner{}}
	name, raw, err := l.open(path)
	if err != nil {
		return nil, err
	}
	// A call into HCL cannot be interrupted, so it runs where it can be left behind.
	var file *File
	done := make(chan error, 1)
	go func() {
		var err error
		file, err = l.load(name, raw)
		done <- err
	}()
	for start := processorTime(); processorTime()-start < maxLoadTime; {
		select {
		case err := <-done:
			return file, err
		case <-time.After(time.Second):
		}
	}
	l.budget.expired.Store(true)
	var r reporter
	r.errorf(hcl.Range{}, "%s passes the limit of %s of processor time for a gate file", name, maxLoadTime)
	return nil, r.diagnostics()
}

// parse returns the body of an HCL file, ready to evaluate, or nil if it has a syntax error.
func (l *loader) parse(name string, raw []byte) hcl.Body {
	body := l.report.parse(name, raw)
	if body == nil {
		return nil
	}
	l.budget.meterBody(body)
	return body
}

// err returns the mistakes found so far, or nil.
func (l *loader) err() error {
	if at := l.budget.spentAt; at != nil { // whatever else seems wrong may follow from this
		r := reporter{sources: l.report.sources}
		r.errorf(*at, "%v", errTooMuchWork)
		return r.diagnostics()
	}
	if l.report.failed() {
		return l.report.diagnostics()
	}
	return nil
}

func (l *loader) load(name string, raw []byte) (*File, error) {
	l.functions = l.files.functions(l.budget)
	file := &File{Path: filepath.Join(l.files.dir, filepath.Base(name))}
	if body := l.parse(name, raw); body != nil {
		l.decode(body, file)
	}
	variables := l.recordedVariables()
	if err := l.err(); err != nil {
		return nil, err
	}
	file.Reads = l.files.seal()
	config := gate.Config{Path: file.Path, SHA256: fmt.Sprintf("%x", sha256.Sum256(raw)), Reads: file.Reads}
	config.Variables = variables
	config.Files = l.files.digests
	for _, g := range file.Gates {
		g.Config = config
	}
	file.Warnings, file.Empty = l.report.diagnostics(), l.empty
	if l.opts.Inspect {
		// This evaluates parts of expressions on their own. Their mistakes do not count, but their cost does.
		file.Inspection = l.inspect(file)
		if l.budget.spentAt != nil {
			return nil, l.err()
		}
	}
	return file, nil
}

// open reads the gate file, and returns the name that messages call it by.
func (l *loader) open(path string) (name string, raw []byte, err error) {
	if tree := l.opts.Revision; tree != nil {
		l.files = newFiles(tree, filepath.Dir(path))
		raw, target, err := tree.Read(path)
		if err == nil && target != path {
			l.files.note(target)
		}
		return filepath.Base(path), raw, err
	}
	if name, err = Locate(path); err != nil {
		return "", nil, err
	}
	if raw, err = readLimited(name); err != nil {
		return "", nil, fmt.Errorf("cannot read the gate file %s: %w", name, err)
	}
	dir, err := realPath(filepath.Dir(name))
	if err != nil {
		return "", nil, err
	}
	l.files = newFiles(newWorkTree(dir), dir)
	if target, err := realPath(name); err == nil && target != filepath.Join(dir, filepath.Base(name)) {
		l.files.note(target)
	}
	return name, raw, nil
}

func (l *loader) decode(body hcl.Body, file *File) {
	top := l.newScope().block(body, fileSchema)
	l.declareVariables(top.blocks("variable"))
	l.declareLocals(top.blocks("locals"))
	l.validateVariables()
	for _, b := range l.unique(top.blocks("host")) {
		if h := l.decodeHost(b); h != nil {
			l.hosts = append(l.hosts, h)
			file.Hosts = append(file.Hosts, *h)
		}
	}
	for _, b := range l.unique(top.blocks("gate")) {
		file.Gates = append(file.Gates, l.expand(b)...)
		l.gates = len(file.Gates)
	}
	if len(top.blocks("gate")) == 0 && !l.report.failed() {
		l.report.errorf(body.MissingItemRange(), "the file declares no gate").
			hint(`the smallest is: gate "name" { limits { … } check "name" { … } }`)
	}
}

// unique checks the names of blocks and drops those that repeat one. Names
// become file names, so those that differ only in case count as the same.
func (l *loader) unique(blocks hcl.Blocks) hcl.Blocks {
	seen := map[string]*hcl.Block{}
	return slices.DeleteFunc(slices.Clone(blocks), func(b *hcl.Block) bool {
		last := len(b.Labels) - 1
		if err := validName(b.Labels[last]); err != nil {
			l.report.errorf(b.LabelRanges[last], "%v", err)
		}
		key := strings.ToLower(strings.Join(b.Labels, "."))
		if first, ok := seen[key]; ok {
			l.report.errorf(b.DefRange, "%s %q is already declared on line %d", first.Type, first.Labels[last], first.DefRange.Start.Line).
				hint("give each %s a name of its own", b.Type)
			return true
		}
		seen[key] = b
		return false
	})
}

// anywhere makes absolute a path that need not be in the work tree.
func (l *loader) anywhere(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if path == "" {
		return ""
	}
	return l.files.abs(path)
}
