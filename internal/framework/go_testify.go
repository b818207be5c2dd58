package framework

import (
	"fmt"
	"go/ast"
	"maps"
	"slices"
	"strings"
)

const testifyModule = "github.com/stretchr/testify/"

// testifyFailures holds, for each assertion of testify, arguments with which it
// must fail. ERR stands for a new error.
var testifyFailures = map[string]string{
	"Condition": "func() bool { return false }", "Contains": `"abc", "x"`, "ElementsMatch": "[]int{1}, []int{2}",
	"Empty": `"a"`, "Equal": "1, 2", "EqualError": `ERR, "x"`, "EqualExportedValues": "struct{ A int }{1}, struct{ A int }{2}",
	"EqualValues": "1, 2", "Error": "nil", "ErrorAs": "ERR, new(interface{ Timeout() bool })",
	"ErrorContains": `ERR, "x"`, "ErrorIs": "ERR, ERR", "Eventually": "func() bool { return false }, 2e6, 1e6",
	"Exactly": "1, 2", "Fail": `"wrong result"`, "FailNow": `"wrong result"`, "False": "true",
	"DirExists": `"/dev/null"`, "FileExists": `"/"`, "NoDirExists": `"/"`, "NoFileExists": `"/dev/null"`,
	"Greater": "1, 2", "GreaterOrEqual": "1, 2", "Less": "2, 1", "LessOrEqual": "2, 1",
	"Implements": "(*error)(nil), 1", "InDelta": "1.0, 2.0, 0.1", "InDeltaSlice": "[]float64{1}, []float64{2}, 0.1",
	"InEpsilon": "1.0, 2.0, 0.1", "InEpsilonSlice": "[]float64{1}, []float64{2}, 0.1",
	"IsDecreasing": "[]int{1, 2}", "IsIncreasing": "[]int{2, 1}", "IsNonDecreasing": "[]int{2, 1}", "IsNonIncreasing": "[]int{1, 2}",
	"IsType": `1, "a"`, "JSONEq": `"1", "2"`, "YAMLEq": `"1", "2"`, "Len": "[]int{1}, 2",
	"Negative": "1", "Positive": "-1", "Nil": "ERR", "NoError": "ERR", "NotContains": `"abc", "a"`,
	"NotEmpty": `""`, "NotEqual": "1, 1", "NotEqualValues": "1, 1", "NotErrorIs": "nil, nil", "NotNil": "nil",
	"NotPanics": "func() { panic(1) }", "NotRegexp": `"a", "a"`, "NotSame": "t, t", "NotSubset": "[]int{1, 2}, []int{1}",
	"NotZero": "0", "Panics": "func() {}", "PanicsWithError": `"x", func() {}`, "PanicsWithValue": "1, func() {}",
	"Regexp": `"x", "a"`, "Same": "new(int), new(int)", "Subset": "[]int{1}, []int{2}", "True": "false", "Zero": "1",
}

// testifyForms returns a failing statement for each assertion that a file takes from one import.
func testifyForms(spec *ast.ImportSpec, used map[string]bool, use func(string) string) []string {
	pkg, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, "\"`"), testifyModule)
	if !ok || pkg != "assert" && pkg != "require" && pkg != "suite" {
		return nil
	}
	prefix := pkg + "."
	if spec.Name != nil {
		prefix = strings.TrimSuffix(spec.Name.Name, ".") + "."
	}
	var objects []string // the packages whose Assertions the file calls methods of
	switch {
	case pkg == "suite" && used["Require"]:
		objects = []string{"assert", "require"}
	case pkg == "suite":
		objects = []string{"assert"}
	case used[prefix+"New"]:
		objects = []string{pkg}
	}
	var forms []string
	for _, plain := range slices.Sorted(maps.Keys(testifyFailures)) {
		for _, name := range []string{plain, plain + "f"} {
			args := func() string {
				args := testifyFailures[plain]
				if strings.Contains(args, "ERR") {
					args = strings.ReplaceAll(args, "ERR", use("errors")+`.New("closed")`)
				}
				if name != plain {
					args += `, "case %d", 1`
				}
				return args
			}
			if pkg != "suite" && used[prefix+name] {
				forms = append(forms, fmt.Sprintf("%s.%s(t, %s)", use(testifyModule+pkg), name, args()))
			}
			for _, object := range objects {
				if used[name] {
					forms = append(forms, fmt.Sprintf("%s.New(t).%s(%s)", use(testifyModule+object), name, args()))
				}
			}
		}
	}
	return forms
}
