package framework

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/build"
	"go/doc"
	"go/parser"
	"go/scanner"
	"go/token"
	"io"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testreport"
)

// goTree knows the modules and the test files of a checkout.
type goTree struct {
	sources   Sources
	modules   map[string]string   // from a module's folder to its path
	testFiles map[string][]string // by folder
}

var goModuleLine = regexp.MustCompile(`(?m)^\x{feff}?\s*module\s+\(?\s*"?([^\s"]+)`)

func readGoTree(sources Sources) (goTree, error) {
	tree := goTree{sources: sources, modules: map[string]string{}, testFiles: map[string][]string{}}
	var manifests []string
	for _, name := range sources.Paths() {
		if path.Base(name) == "go.mod" {
			manifests = append(manifests, name)
		} else if strings.HasSuffix(name, "_test.go") {
			tree.testFiles[path.Dir(name)] = append(tree.testFiles[path.Dir(name)], name)
		}
	}
	files, err := sources.Read(manifests)
	if err != nil {
		return tree, fmt.Errorf("read go.mod: %w", err)
	}
	for _, file := range files {
		if match := goModuleLine.FindSubmatch(file.Data); match != nil {
			tree.modules[path.Dir(file.Path)] = string(match[1])
		}
	}
	return tree, nil
}

// importPath names the package in a folder. Outside any module, that is the folder.
func (t goTree) importPath(dir string) string {
	for root := dir; ; root = path.Dir(root) {
		module, ok := t.modules[root]
		switch {
		case ok && root == ".":
			return path.Join(module, dir)
		case ok:
			return module + dir[len(root):]
		case root == path.Dir(root):
			return dir
		}
	}
}

// dirOf returns the folder of a package, or "" if it has no test files here.
func (t goTree) dirOf(importPath string) string {
	for _, root := range slices.Sorted(maps.Keys(t.modules)) {
		if rest, ok := strings.CutPrefix(importPath+"/", t.modules[root]+"/"); ok {
			if dir := path.Join(root, rest); t.testFiles[dir] != nil && t.importPath(dir) == importPath {
				return dir
			}
		}
	}
	return ""
}

// builtFiles returns the test files of these folders that the command compiles.
func (t goTree) builtFiles(dirs []string, selection goSelection) ([]gate.File, error) {
	var names []string
	for _, dir := range dirs {
		names = append(names, t.testFiles[dir]...)
	}
	files, err := t.sources.Read(names)
	if err != nil {
		return nil, fmt.Errorf("read the test files: %w", err)
	}
	return slices.DeleteFunc(files, func(file gate.File) bool { return !selection.builds(file) }), nil
}

// functions returns, for each folder, the test file that declares each function.
// It only scans the files, because the syntax trees of a large suite take too much memory.
func (t goTree) functions(dirs []string, selection goSelection) (map[string]map[string]string, error) {
	files, err := t.builtFiles(dirs, selection)
	homes := map[string]map[string]string{}
	for _, file := range files {
		dir := path.Dir(file.Path)
		if homes[dir] == nil {
			homes[dir] = map[string]string{}
		}
		var scan scanner.Scanner
		scan.Init(token.NewFileSet().AddFile("", -1, len(file.Data)), file.Data, nil, 0)
		for previous := token.ILLEGAL; previous != token.EOF; {
			_, kind, name := scan.Scan()
			if previous == token.FUNC && kind == token.IDENT {
				homes[dir][name] = file.Path
			}
			previous = kind
		}
	}
	return homes, err
}

// goSelection holds the settings of one go test command that choose its tests.
type goSelection struct {
	version, os, arch, cgo string
	tags, run, skip        string
}

// newGoSelection reads what the shim recorded: the answer of go env, and then the arguments.
func newGoSelection(fields []string) goSelection {
	env := append(strings.Split(fields[0], "\n"), "", "", "", "")
	s := goSelection{version: env[0], os: env[1], arch: env[2], cgo: env[3]}
	args := append(strings.Fields(env[4]), fields[1:]...)
	var modes string
	for i, arg := range args {
		flag, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(args) {
			value = args[i+1]
		}
		if !strings.HasPrefix(flag, "-") {
			continue
		}
		switch flag = strings.TrimPrefix(strings.TrimLeft(flag, "-"), "test."); flag {
		case "tags":
			s.tags = value
		case "run":
			s.run = value
		case "skip":
			s.skip = value
		case "race", "msan", "asan":
			if !joined || value != "false" {
				modes += "," + flag
			}
		}
	}
	s.tags += modes
	return s
}

func (s *goSelection) settings() map[string]*string {
	return map[string]*string{
		"go": &s.version, "os": &s.os, "arch": &s.arch, "cgo": &s.cgo, "tags": &s.tags, "run": &s.run, "skip": &s.skip,
	}
}

func (s goSelection) String() string {
	values := url.Values{}
	for name, value := range s.settings() {
		if *value != "" {
			values.Set(name, *value)
		}
	}
	return values.Encode()
}

// parseGoSelection is the reverse of [goSelection.String].
func parseGoSelection(text string) (goSelection, error) {
	var s goSelection
	values, err := url.ParseQuery(text)
	for name, value := range s.settings() {
		*value = values.Get(name)
	}
	return s, err
}

var goMinorVersion = regexp.MustCompile(`go1\.(\d{1,3})`)

// builds reports whether a file's name and build constraints let it be compiled.
func (s goSelection) builds(file gate.File) bool {
	context := build.Context{
		GOOS: s.os, GOARCH: s.arch, CgoEnabled: s.cgo == "1", Compiler: "gc",
		BuildTags: strings.Fields(strings.ReplaceAll(s.tags, ",", " ")),
		OpenFile:  func(string) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(file.Data)), nil },
	}
	if match := goMinorVersion.FindStringSubmatch(s.version); match != nil {
		for minor, _ := strconv.Atoi(match[1]); minor > 0; minor-- {
			context.ReleaseTags = append(context.ReleaseTags, fmt.Sprintf("go1.%d", minor))
		}
	}
	built, err := context.MatchFile("", path.Base(file.Path))
	return built || err != nil
}

// runs reports whether -run and -skip let a top-level test start.
func (s goSelection) runs(name string) bool {
	matches := func(levels []string) bool {
		matched, _ := regexp.MatchString(levels[0], name)
		return matched
	}
	skips := func(levels []string) bool { return len(levels) == 1 && matches(levels) }
	return slices.ContainsFunc(splitGoPattern(s.run), matches) && (s.skip == "" || !slices.ContainsFunc(splitGoPattern(s.skip), skips))
}

// splitGoPattern splits a -run pattern into its choices, and each of those into
// a pattern for every level of subtests.
func splitGoPattern(pattern string) [][]string {
	var choices [][]string
	var levels []string
	start, groups, inClass := 0, 0, false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case c == '[' || c == ']':
			inClass = c == '['
		case inClass:
		case c == '(':
			groups++
		case c == ')':
			groups--
		case groups == 0 && (c == '/' || c == '|'):
			levels = append(levels, pattern[start:i])
			start = i + 1
			if c == '|' {
				choices = append(choices, levels)
				levels = nil
			}
		}
	}
	return append(choices, append(levels, pattern[start:]))
}

func (goTest) Declared(failure testreport.Test, after testreport.Report, sources Sources) ([]testreport.Test, error) {
	tree, err := readGoTree(sources)
	if err != nil {
		return nil, err
	}
	return tree.declared(failure, after)
}

func (t goTree) declared(failure testreport.Test, after testreport.Report) ([]testreport.Test, error) {
	_, settings, _ := strings.Cut(failure.Native, " ")
	selection, err := parseGoSelection(settings)
	if err != nil {
		return nil, fmt.Errorf("the settings of package %s are malformed: %w", failure.Class, err)
	}
	files, err := t.builtFiles([]string{failure.File}, selection)
	if err != nil {
		return nil, err
	}
	skipped := map[string]bool{}
	for _, test := range after.Tests {
		if test.Class == failure.Class && test.Skipped {
			skipped[test.Name] = true
		}
	}
	var declared []testreport.Test
	for _, file := range files {
		syntax, err := parser.ParseFile(token.NewFileSet(), file.Path, file.Data, parser.ParseComments)
		if err != nil {
			return nil, fmt.Errorf("a test file is not valid Go: %w", err)
		}
		var names []string
		for _, decl := range syntax.Decls {
			fn, ok := decl.(*ast.FuncDecl)
			if ok && (isGoTest(fn, "Test") || isGoTest(fn, "Fuzz")) && (!skipped[fn.Name.Name] || !goMaySkip(fn)) {
				names = append(names, fn.Name.Name)
			}
		}
		for _, example := range doc.Examples(syntax) {
			if example.Output != "" || example.EmptyOutput {
				names = append(names, "Example"+example.Name)
			}
		}
		for _, name := range names {
			if selection.runs(name) {
				declared = append(declared, testreport.Test{Suite: failure.Class, Class: failure.Class, Name: name, Native: name, File: file.Path})
			}
		}
	}
	return declared, nil
}

// isGoTest reports whether go test takes a function for a Test or a Fuzz.
func isGoTest(fn *ast.FuncDecl, kind string) bool {
	rest, ok := strings.CutPrefix(fn.Name.Name, kind)
	next, _ := utf8.DecodeRuneInString(rest)
	if !ok || unicode.IsLower(next) || fn.Recv != nil || fn.Body == nil || fn.Type.Params.NumFields() != 1 {
		return false
	}
	pointer, ok := fn.Type.Params.List[0].Type.(*ast.StarExpr)
	if !ok {
		return false
	}
	name, _ := pointer.X.(*ast.Ident)
	if selector, ok := pointer.X.(*ast.SelectorExpr); ok {
		name = selector.Sel
	}
	return name != nil && name.Name == kind[:1]
}

// goMaySkip reports whether a test's own source can skip it: it calls Skip, or
// hands its *testing.T to something else.
func goMaySkip(fn *ast.FuncDecl) bool {
	names := fn.Type.Params.List[0].Names
	isT := func(node ast.Node) bool {
		ident, ok := node.(*ast.Ident)
		return ok && len(names) == 1 && ident.Name == names[0].Name
	}
	may := false
	ast.Inspect(fn.Body, func(node ast.Node) bool {
		if selector, ok := node.(*ast.SelectorExpr); ok && isT(selector.X) {
			may = may || strings.HasPrefix(selector.Sel.Name, "Skip")
			return false
		}
		may = may || isT(node)
		return true
	})
	return may
}
