package hclconfig

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"golang.org/x/text/unicode/norm"
)

var errSealed = errors.New("its name depends on the run, and files are read before it starts")

// files reads the operator's files for one gate file or module.
type files struct {
	*readings
	dir string // where relative paths start
}

// readings has each file that was read, so that it is read once. Once sealed
// it only repeats itself, and is safe for concurrent use.
type readings struct {
	tree     Tree
	rootDir  string // the root file's
	contents map[string][]byte
	reals    map[string]string // where each path leads, once links are followed
	listings map[string][]string
	noted    map[string]bool
	digests  map[string]string // by path from rootDir
	sealed   bool
	witness  io.Writer // if set, gets all that is handed out
}

func newFiles(tree Tree, dir string) *files {
	return &files{dir: dir, readings: &readings{
		tree: tree, rootDir: dir, contents: map[string][]byte{}, reals: map[string]string{},
		listings: map[string][]string{}, noted: map[string]bool{}, digests: map[string]string{},
	}}
}

// in returns the same files, as a module in another folder names them.
func (f *files) in(dir string) *files { return &files{readings: f.readings, dir: dir} }

func (f *files) abs(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(f.dir, name)
}

// note records a path as one that decides what the gates are.
func (f *files) note(path string) {
	if within(f.tree.Root(), path) == nil {
		f.noted[path] = true
	}
}

// record keeps the SHA-256 of a file that was read, for the receipt.
func (f *files) record(path string, content []byte) {
	if rel, err := filepath.Rel(f.rootDir, path); err == nil {
		path = rel
	}
	f.digests[filepath.ToSlash(path)] = fmt.Sprintf("%x", sha256.Sum256(content))
}

// seal ends reading, and returns what was read.
func (f *files) seal() []string {
	f.sealed = true
	return slices.Sorted(maps.Keys(f.noted))
}

func (f *files) reachable(path string) error {
	if f.sealed {
		return errSealed
	}
	return within(f.tree.Root(), path)
}

func (f *files) read(name string) ([]byte, error) {
	path := f.abs(name)
	if content, ok := f.contents[path]; ok {
		f.show(path, string(plain(content)))
		return content, nil
	}
	if err := f.reachable(path); err != nil {
		return nil, cannotRead(name, err)
	}
	f.note(path) // even if it is missing: a patch that added it would change the gate
	content, real, err := f.tree.Read(path)
	if err != nil {
		return nil, cannotRead(name, err)
	}
	f.note(real)
	f.contents[path] = content
	f.reals[path] = real
	f.record(path, content)
	return content, nil
}

func (f *files) text(name string) ([]byte, error) {
	content, err := f.read(name)
	if err == nil && !utf8.Valid(content) {
		err = fmt.Errorf("%s is not UTF-8 text", name)
	}
	if lineFeedDiff.Match(content) {
		return bytes.TrimPrefix(content, []byte(byteOrderMark)), err
	}
	return plain(content), err
}

// lineFeedDiff matches a diff whose own lines end in LF. A CRLF in it belongs to
// a file that it changes, and was not added by an editor.
var lineFeedDiff = regexp.MustCompile(`(?m)^\+\+\+ [^\r\n]+\n@@ -`)

// glob returns the files below a folder that match a pattern.
func (f *files) glob(dir, pattern string) ([]string, error) {
	if !doublestar.ValidatePattern(pattern) {
		return nil, fmt.Errorf("%q is not a valid pattern", pattern)
	}
	base, pattern := doublestar.SplitPattern(path.Clean(pattern))
	folder := f.abs(filepath.Join(dir, base))
	names, ok := f.listings[folder]
	if !ok {
		err := f.reachable(folder)
		if err == nil {
			names, err = f.tree.List(folder)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, cannotRead(filepath.Join(dir, base), err)
		}
		f.listings[folder] = names
	}
	var matches []string
	for _, name := range names {
		if doublestar.MatchUnvalidated(norm.NFC.String(pattern), norm.NFC.String(name)) {
			matches = append(matches, path.Join(base, name))
		}
	}
	f.show(matches...)
	return matches, nil
}

func (f *files) show(texts ...string) {
	if f.witness != nil {
		fmt.Fprintf(f.witness, "%q", texts)
	}
}

func readsFiles(function string) bool {
	return function == "file" || function == "fileset" || function == "templatefile"
}

// functions returns every function of the language.
func (f *files) functions(b *budget) map[string]function.Function {
	inTemplates := b.guard(pureFunctions())
	inTemplates["file"] = define(cty.String, func(args []cty.Value) (cty.Value, error) {
		content, err := f.text(restoreSpelling(args[0].AsString()))
		return cty.StringVal(protectSpelling(string(content))), err
	}, param("path", cty.String))
	inTemplates["fileset"] = define(cty.Set(cty.String), func(args []cty.Value) (cty.Value, error) {
		names, err := f.glob(restoreSpelling(args[0].AsString()), restoreSpelling(args[1].AsString()))
		if err != nil {
			return cty.NilVal, err
		}
		for i, name := range names {
			names[i] = protectSpelling(name)
		}
		return convert.Convert(listValue(names), cty.Set(cty.String))
	}, param("path", cty.String), param("pattern", cty.String))

	all := maps.Clone(inTemplates)
	all["templatefile"] = define(cty.String, func(args []cty.Value) (cty.Value, error) {
		if t := args[1].Type(); !t.IsObjectType() && !t.IsMapType() {
			return cty.NilVal, function.NewArgErrorf(1, "it must be a map")
		}
		return f.render(b, restoreSpelling(args[0].AsString()), &hcl.EvalContext{Variables: args[1].AsValueMap(), Functions: inTemplates})
	}, param("path", cty.String), param("vars", cty.DynamicPseudoType))
	return all
}

func (f *files) render(b *budget, name string, ctx *hcl.EvalContext) (cty.Value, error) {
	src, err := f.text(name)
	if err != nil {
		return cty.NilVal, err
	}
	src = []byte(protectSpelling(string(src)))
	if diags := checkSyntaxLimits(hclsyntax.LexTemplate, src, name); diags.HasErrors() {
		return cty.NilVal, diags
	}
	b.left -= float64(len(src)) // it is parsed anew for each call
	template, diags := hclsyntax.ParseTemplate(src, name, hcl.InitialPos)
	if diags.HasErrors() {
		return cty.NilVal, diags
	}
	value, diags := b.meter(template).Value(ctx)
	if diags.HasErrors() {
		return cty.NilVal, diags
	}
	return convert.Convert(value, cty.String)
}
