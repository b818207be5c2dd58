package framework

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testreport"
)

// A Go canary tries each form of assertion in a subtest of its own, before the
// test's body and again after it. The mark comes from the first try, because a
// body that crashes would otherwise keep it from being reported. If the second
// try goes wrong, the canary logs this text, and Read takes the mark back.
const goSecondTryFailed = "an assertion that failed before the test's body did not fail after it"

func (goTest) Plant(candidates []testreport.Test, sources Sources, secret string) (Canary, error) {
	var beside *Canary
	problem := errors.New("no test is known to be in a test file of the repository")
	tried := map[string]*goTestFile{}
	for _, test := range candidates {
		if test.LoadFailure || !strings.HasSuffix(test.File, "_test.go") {
			continue
		}
		file, seen := tried[test.File]
		if !seen {
			var err error
			file, err = parseGoTestFile(sources, test.File)
			problem = cmp.Or(err, problem)
			tried[test.File] = file
		}
		if file == nil {
			continue
		}
		if fn := file.tests[goTopLevel(test.Name)]; fn != nil {
			return file.plant(test, fn, secret), nil
		}
		if beside == nil {
			beside = new(file.plant(test, nil, secret))
		}
	}
	if beside == nil {
		return Canary{}, problem
	}
	return *beside, nil
}

type goTestFile struct {
	gate.File
	syntax *ast.File
	tests  map[string]*ast.FuncDecl
}

func parseGoTestFile(sources Sources, name string) (*goTestFile, error) {
	file, err := readSource(sources, name)
	if err != nil {
		return nil, err
	}
	syntax, err := parser.ParseFile(token.NewFileSet(), name, file.Data, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	tests := map[string]*ast.FuncDecl{}
	for _, decl := range syntax.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && isGoTest(fn, "Test") {
			tests[fn.Name.Name] = fn
		}
	}
	return &goTestFile{File: file, syntax: syntax, tests: tests}, nil
}

// plant puts a canary into fn, or into a new test if fn is nil. No line of the file moves.
func (f *goTestFile) plant(test testreport.Test, fn *ast.FuncDecl, secret string) Canary {
	mark := lettersFrom(secret, "mark", 24)
	suffix := lettersFrom(secret, "names", 5)
	imports := map[string]string{}
	use := func(importPath string) string {
		imports[importPath] = importPath[strings.LastIndex(importPath, "/")+1:] + suffix
		return imports[importPath]
	}
	testingT := "*" + use("testing") + ".T"
	var tries strings.Builder
	for _, form := range f.forms(use) {
		fmt.Fprintf(&tries, `if t.Run("", func(t %s) { %s }) { ok = false }; `, testingT, form)
	}
	// The function returns the second try, for the test to defer.
	canary := func(t string) string {
		return fmt.Sprintf(`defer func(t %s) func() { `+
			`try := func() bool { ok := true; %sreturn ok }; `+
			`say := func(s string) { m := ""; for _, c := range s { m = string(c) + m }; t.Error(m) }; `+
			`if try() { say(%q) }; return func() { if !try() { say(%q) } } }(%s)();`,
			testingT, &tries, backwards(mark), backwards(goSecondTryFailed), t)
	}
	source := string(f.Data)
	offset := func(pos token.Pos) int { return int(pos - f.syntax.FileStart) }
	chosen := test
	test.Name = goTopLevel(test.Name)
	if fn == nil {
		test.Name = "Test" + strings.TrimPrefix(strings.TrimPrefix(test.Name, "Example"), "Fuzz") + "_" + suffix
		source += fmt.Sprintf("\nfunc %s(t %s) { %s }\n", test.Name, testingT, canary("t"))
	} else {
		param := fn.Type.Params.List[0]
		name := "t" + suffix
		if len(param.Names) == 1 && param.Names[0].Name != "_" {
			name = param.Names[0].Name
		}
		body := offset(fn.Body.Lbrace) + 1
		source = source[:offset(param.Pos())] + name + " " + source[offset(param.Type.Pos()):body] + " " + canary(name) + source[body:]
	}
	var added strings.Builder
	for _, importPath := range slices.Sorted(maps.Keys(imports)) {
		fmt.Fprintf(&added, "; import %s %q", imports[importPath], importPath)
	}
	clause := offset(f.syntax.Name.End())
	planted := f.File
	planted.Data = []byte(source[:clause] + added.String() + source[clause:])
	test.Native = test.Name
	return Canary{Test: chosen, Files: []gate.File{planted}, Only: []testreport.Test{test}, Mark: mark}
}

// goFailures are the methods of testing.T that fail a test, with their arguments.
var goFailures = map[string]string{
	"Error": `"wrong result"`, "Errorf": `"got %d, want %d", 1, 2`, "Fail": "",
	"Fatal": `"wrong result"`, "Fatalf": `"got %d, want %d", 1, 2`, "FailNow": "",
}

// forms returns a failing statement for each form of assertion in the file.
// The function use imports a package, and returns its name.
func (f *goTestFile) forms(use func(string) string) []string {
	used := map[string]bool{} // "Equal" for any x.Equal, "x.Equal", and ".Equal" for a plain call
	ast.Inspect(f.syntax, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			used[node.Sel.Name] = true
			if x, ok := node.X.(*ast.Ident); ok {
				used[x.Name+"."+node.Sel.Name] = true
			}
		case *ast.CallExpr:
			if name, ok := node.Fun.(*ast.Ident); ok {
				used["."+name.Name] = true
			}
		}
		return true
	})
	var forms []string
	for _, name := range slices.Sorted(maps.Keys(goFailures)) {
		if used[name] || name == "Error" {
			forms = append(forms, fmt.Sprintf("t.%s(%s)", name, goFailures[name]))
		}
	}
	for _, spec := range f.syntax.Imports {
		forms = append(forms, testifyForms(spec, used, use)...)
	}
	return forms
}
