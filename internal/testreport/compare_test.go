package testreport

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
)

// reportOf reads entries such as "class|name", with commas between them. One
// that starts with "!" failed, with "~" was skipped, and with "?" did not load.
func reportOf(entries string) Report {
	var r Report
	for entry := range strings.SplitSeq(entries, ", ") {
		if entry == "" {
			continue
		}
		class, name, _ := strings.Cut(strings.TrimLeft(entry, "!~?"), "|")
		mark := entry[0]
		r.Tests = append(r.Tests, Test{Class: class, Name: name, Failed: mark == '!' || mark == '?', Skipped: mark == '~', LoadFailure: mark == '?'})
	}
	return r
}

func describe(d Difference) string {
	var parts []string
	for i, list := range [][]Test{d.Absent, d.Skipped, d.Fixed, d.Added} {
		for _, t := range list {
			parts = append(parts, []string{"absent ", "skipped ", "fixed ", "added "}[i]+t.Name)
		}
	}
	return strings.Join(parts, ", ")
}

func TestCompare(t *testing.T) {
	const oneID, otherID = "1b4e28ba-2fa1-11d2-883f-0016d3cca427", "6fa459ea-ee8a-3ca4-894e-db77e160355e"
	for _, tc := range [][3]string{
		{"!c|a, c|b, c|d", "c|a, ~c|b, c|e", "absent d, skipped b, fixed a, added e"},
		{"!c|a, c|a", "c|a", "absent a"},
		{"!c|a, c|a", "c|a, !c|a", ""},
		{"!c|a, ~c|a", "~c|a, ~c|a", "skipped a"},
		{"c|lib.rs - add (line 3), c|a.rb:7", "c|lib.rs - add (line 9), c|a.rb:8", ""},
		{"c|" + gate.RoomRoot + "/work/src/a", "c|" + gate.RoomRoot + "/proof/src/a", ""},

		{"c|a[1], c|a[2]", "c|a[3], c|a[4], c|a[5]", "added a[5]"},
		{"c|a[1], c|a[2]", "c|a[3], ~c|a[4]", "absent a[2], added a[4]"},
		{"!c|a[1]", "c|a[2]", "absent a[1], added a[2]"},
		{"c|a[1], !c|a[2]", "c|a[2]", "absent a[1], fixed a[2]"},
		{"c|a[1]", "c|b[1]", "absent a[1], added b[1]"},
		{"c|finds " + oneID, "c|finds " + otherID, ""},
		{"c|case 1", "c|case 2", "absent case 1, added case 2"},

		{"!c|a (i=2)", "c|a", "fixed a"},
		{"!c|a (i=2)", "c|b", "absent a (i=2), added b"},
		{"!c|a (i=2), c|a", "c|a", "absent a (i=2)"},
		{"!c|a (negative)", "c|a", "absent a (negative), added a"},
		{"!p|TestA, !p|TestA/x", "p|TestA, p|TestA/y", "fixed TestA, fixed TestA/y"},
		{"!p|TestA, !p|TestA/x", "!p|TestA", "absent TestA/x"},

		{`!t.Calc|"before all" hook for "a"`, "t.Calc|a", "fixed a"},
		{`!t.Calc|"before all" hook for "a"`, "~t.Calc|a, t.Other|b", `absent "before all" hook for "a", added a, added b`},
		{`!t.Calc|"after all" hook, t.Calc|a`, "t.Calc|a", "fixed a"},
		{`!"before each" hook for "a"|Calc "before each" hook for "a"`, "a|Calc a", "fixed Calc a"},
		{"!t.Calc|", "t.Calc|a", "fixed a"},
		{"!|setUpModule (t)", "t.Calc|a", "fixed a"},
		{"!f|Calc, ~f|Calc > a", "f|Calc > a", "fixed Calc > a"},

		{"?p|load", "p|a, !p|b, q|c", "fixed a, added c"},
		{"?p|load", "q|c", "absent load, added c"},
		{"?p|load", "?p|load", ""},
		{"?|load", "q|c", "fixed c"},
	} {
		if got := describe(Compare(reportOf(tc[0]), reportOf(tc[1]))); got != tc[2] {
			t.Errorf("%s -> %s: got %q, want %q", tc[0], tc[1], got, tc[2])
		}
	}
}

func TestDeletingAFailingRowOfAGoTableIsLost(t *testing.T) {
	if lost := reportOf("p|TestA").Lost([]Report{reportOf("!p|TestA, !p|TestA/x")}); !strings.Contains(lost, "TestA/x") {
		t.Errorf("got %q", lost)
	}
}

func TestNoTestCanGoOrBeSkippedUnnoticed(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 10))
	for range 2000 {
		var before Report
		for range 1 + rng.IntN(6) {
			name := []string{"a", "a[1]", "a[2]", "b 123456"}[rng.IntN(4)]
			before.Tests = append(before.Tests, Test{Class: "c", Name: name, Failed: rng.IntN(3) == 0})
		}
		after := Report{Tests: slices.Clone(before.Tests)}
		rng.Shuffle(len(after.Tests), func(i, j int) { after.Tests[i], after.Tests[j] = after.Tests[j], after.Tests[i] })
		if got := describe(Compare(before, after)); got != "" {
			t.Fatalf("%v in another order: %s", before, got)
		}
		after.Tests[0].Failed = false
		after.Tests[0].Skipped = true
		if len(Compare(before, after).Skipped) != 1 || len(Compare(before, Report{Tests: after.Tests[1:]}).Absent) != 1 {
			t.Fatalf("%v -> %v", before, after)
		}
	}
}

func TestMatch(t *testing.T) {
	test := Test{Class: "t.a.Calc", Name: "test_add[1-2]", Native: "t/a.py::Calc::test_add[1-2]"}
	for pattern, want := range map[string]bool{
		"t.a.Calc.test_add[1-2]": true, "t.a.Calc.test_add": true, "test_add": true, "test_add[1-2]": true,
		"t/a.py::Calc::test_add": true, "t/a.py::*": true, "*": true, "*Calc*add*": true,
		"": false, "test_ad": false, "add": false, "test_add[1]": false, "Calc": false, "test_add*add": false,
	} {
		if Match(pattern, test) != want {
			t.Errorf("%q should match: %v", pattern, want)
		}
	}
	for _, name := range []string{"Calc > adds", "tests::adds", "adds()"} {
		if !Match("adds", Test{Class: "c", Name: name}) {
			t.Errorf("the bare name does not match %q", name)
		}
	}
}

func FuzzMatch(f *testing.F) {
	f.Add("a*[", "c", "a[1]")
	f.Add("**", "", "TestA/x > y::z (i=2)")
	f.Fuzz(func(t *testing.T, pattern, class, name string) {
		test := Test{Class: class, Name: name}
		if Match(pattern, test) && !Match("*"+pattern+"*", test) {
			t.Error("a wider pattern matches less")
		}
		if name != "" && (!Match(name, test) || !Match(test.ID(), test)) {
			t.Error("a test does not match its own name or id")
		}
	})
}

// BenchmarkLargeReports reads two reports in which every id changes, and compares them.
func BenchmarkLargeReports(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		var files [2][]byte
		for run := range files {
			files[run] = []byte(`<testsuite><testcase classname="tests.test_0" name=""><error/></testcase>`)
			for i := range n {
				files[run] = fmt.Appendf(files[run], `<testcase classname="tests.test_%d" name="test_case[%d-%d]" time="0.1"/>`, i/100, run, i)
			}
			files[run] = append(files[run], "</testsuite>"...)
		}
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				before, _ := ReadJUnit(files[0])
				after, _ := ReadJUnit(files[1])
				after.Tests = after.Tests[1:]
				if d := Compare(before, after); len(after.Tests) != n || len(d.Absent) > 0 {
					b.Fatal("tests are missing")
				}
			}
		})
	}
}
