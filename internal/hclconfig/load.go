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

	"gatekeeper/internal/gate"
	"gatekeeper/internal/redact"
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
	// Gates are the patterns that will be selected. With any, a gate that none of
	// them selects is left out if it lacks a file.
	Gates []string
	// HostsOnly is like Gates with a pattern that selects none.
	HostsOnly bool
	// Revision, if set, holds the gate file and what it reads in place of the disk.
	Revision Revision
	// IgnoreUndeclared passes over values for variables that the file does not have.
	IgnoreUndeclared bool
}

// Revision is a tree that stands in for the disk.
type Revision interface {
	Tree
	// Owns reports whether a file that the operator names is to be read from
	// the tree, and returns its path there.
	Owns(path string) (inTree string, ok bool, err error)
}

// File is a gate file with everything resolved.
type File struct {
	Path     string // absolute
	Gates    []*gate.Gate
	Hosts    []gate.Host
	Reads    []string // the operator's files that it reads; absolute
	Warnings Diagnostics
	Empty    []string // gate and module blocks whose for_each makes no gate
	// Mask hides the values that the secrets of the file have in [Options.Environ].
	Mask *redact.Masker

	Inspection Inspection // only with [Options.Inspect]
}

// shared is the state of one [Load].
type shared struct {
	opts        Options
	report      reporter
	budget      *budget
	gateCount   int                // so far
	moduleCount int                // likewise
	modules     map[string]*module // by path
	firstCalls  map[string]*loader // by callPath
	hosts       []declaredHost
	hostHeaders map[string]hcl.Range // by the host's name
	empty       []string
	owners      map[*gate.Gate]*owner
}

// loader reads the root file, or a module for one call of it.
type loader struct {
	*shared
	*module
	call       *block     // the module block; nil for the root file
	prefix     string     // of the names of its gates and hosts, such as "ticket.a."
	callPath   string     // the prefix without keys, such as "ticket."
	givenHost  *gate.Host // by a module block that leads here
	paths      cty.Value
	variables  map[string]*variable
	varValues  cty.Value
	locals     map[string]*local
	hostBlocks []*hostBlock
}

func newLoader(opts Options) *loader {
	return &loader{shared: &shared{
		opts: opts, budget: &budget{left: maxWork},
		modules: map[string]*module{}, firstCalls: map[string]*loader{},
		hostHeaders: map[string]hcl.Range{}, owners: map[*gate.Gate]*owner{},
	}}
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
	l := newLoader(opts)
	root, err := l.open(path)
	if err != nil {
		return nil, err
	}
	// A call into HCL cannot be interrupted, so it runs where it can be left behind.
	var file *File
	done := make(chan error, 1)
	go func() {
		var err error
		file, err = l.load(root)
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
	r.errorf(hcl.Range{}, "%s passes the limit of %s of processor time for a gate file", root.name, maxLoadTime)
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
		return l.diagnostics()
	}
	return nil
}

func (l *loader) load(root rootFile) (*File, error) {
	l.module = l.newModule(root.name, root.real, root.raw, root.files)
	file := &File{Path: filepath.Join(l.files.dir, filepath.Base(root.name))}
	if l.body != nil {
		file.Gates = l.decode()
	}
	for _, h := range l.hosts {
		file.Hosts = append(file.Hosts, *h.Host)
	}
	variables := l.recordedVariables()
	if err := l.err(); err != nil {
		return nil, err
	}
	file.Reads = l.files.seal()
	config := gate.Config{Path: file.Path, SHA256: fmt.Sprintf("%x", sha256.Sum256(root.raw)), Reads: file.Reads}
	config.Variables = variables
	config.Files = l.files.digests
	for _, g := range file.Gates {
		g.Config = config
	}
	file.Warnings = l.diagnostics()
	file.Empty = l.empty
	file.Mask = l.masker()
	if l.opts.Inspect {
		// This evaluates parts of expressions on their own. Their mistakes do not count, but their cost does.
		file.Inspection = l.inspect(file)
		if l.budget.spentAt != nil {
			return nil, l.err()
		}
	}
	return file, nil
}

// rootFile is the gate file that a command names.
type rootFile struct {
	name  string // what messages call it
	real  string // its path, once links are followed
	raw   []byte
	files *files
}

func (l *loader) open(path string) (root rootFile, err error) {
	if tree := l.opts.Revision; tree != nil {
		root = rootFile{name: filepath.Base(path), files: newFiles(tree, filepath.Dir(path))}
		root.raw, root.real, err = tree.Read(path)
		if err == nil && root.real != path {
			root.files.note(root.real)
		}
		return root, err
	}
	if root.name, err = Locate(path); err != nil {
		return root, err
	}
	if root.raw, err = readLimited(root.name); err != nil {
		return root, fmt.Errorf("cannot read the gate file %s: %w", root.name, err)
	}
	dir, err := realPath(filepath.Dir(root.name))
	if err != nil {
		return root, err
	}
	root.files = newFiles(newWorkTree(dir), dir)
	if root.real, err = realPath(root.name); err == nil && root.real != filepath.Join(dir, filepath.Base(root.name)) {
		root.files.note(root.real)
	}
	return root, nil
}

// decode returns the gates of the file, and of the modules that it calls.
func (l *loader) decode() (gates []*gate.Gate) {
	l.paths = l.pathValue()
	top := l.newScope().block(l.body, fileSchema)
	l.declareVariables(top.blocks("variable"))
	l.declareLocals(top.blocks("locals"))
	l.validateVariables()
	for _, def := range l.unique(top.blocks("host")) {
		l.declareHost(def)
	}
	for _, def := range l.unique(top.blocks("gate", "module")) {
		expand := l.expandGate
		if def.Type == "module" {
			expand = l.expandModule
		}
		gates = append(gates, l.unlessUnwanted(l.prefix+def.Labels[0], func() []*gate.Gate { return expand(def) })...)
	}
	if len(top.blocks("gate", "module")) == 0 && !l.report.failed() {
		l.report.errorf(l.body.MissingItemRange(), "the file declares no gate").
			hint(`the smallest is: gate "name" { limits { … } check "name" { … } }`)
	}
	return gates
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
