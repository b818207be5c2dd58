package framework

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testreport"
)

// rustFailures holds a failing use of each assertion, where n is 2.
var rustFailures = []struct{ macro, args string }{
	{"assert", "n < 1"}, {"assert_eq", "n, 1"}, {"assert_ne", "n, 2"}, {"panic", `"got {}", n`}, {"unreachable", `"got {}", n`},
}

func (cargoTest) Plant(candidates []testreport.Test, sources Sources, token string) (Canary, error) {
	type parsed struct {
		gate.File
		items []rustItem
	}
	files := map[string]parsed{}
	var beside []testreport.Test
	problem := errors.New("no test of Rust's own harness is known to be in a .rs file of the repository")
	for _, test := range candidates {
		if test.LoadFailure || test.Name == cargoWhole || !strings.HasSuffix(test.File, ".rs") {
			continue
		}
		if _, seen := files[test.File]; !seen {
			file, err := readSource(sources, test.File)
			problem = cmp.Or(err, problem)
			files[test.File] = parsed{file, rustItems(string(file.Data))}
		}
		file := files[test.File]
		if file.Path == "" {
			continue
		}
		// Tests of one name can each be behind a cfg, so the canary goes into all of them.
		var found []rustItem
		for _, item := range file.items {
			if item.body == 0 || !strings.HasSuffix("::"+test.Name, "::"+strings.Join(item.path, "::")) {
				continue
			}
			if len(found) == 0 || len(item.path) > len(found[0].path) {
				found = []rustItem{item}
			} else if len(item.path) == len(found[0].path) {
				found = append(found, item)
			}
		}
		if len(found) == 0 || strings.HasSuffix(test.Class, cargoDocs) {
			beside = append(beside, test)
			continue
		}
		source := string(file.Data)
		for _, item := range slices.Backward(found) {
			source = source[:item.body] + rustCanary(string(file.Data), token, item.shouldPanic) + source[item.body:]
		}
		return rustPlanted(file.File, source, test, token), nil
	}
	if len(beside) == 0 {
		return Canary{}, problem
	}
	test := beside[0]
	file := files[test.File].File
	source := string(file.Data)
	canary := rustCanary(source, token, false)
	test.Name = "case_" + lettersFrom(token, "names", 5)
	test.Native = test.Name
	if strings.HasSuffix(test.Class, cargoDocs) {
		source += fmt.Sprintf("\n/// ```\n/// %s\n/// ```\n#[allow(dead_code)]\nfn %s() {}\n", canary, test.Name)
	} else {
		source += fmt.Sprintf("\n#[test]\nfn %s() {%s}\n", test.Name, canary)
	}
	planted := rustPlanted(file, source, test, token)
	planted.Test = beside[0]
	return planted, nil
}

func rustPlanted(file gate.File, source string, test testreport.Test, token string) Canary {
	file.Data = []byte(source)
	return Canary{Test: test, Files: []gate.File{file}, Only: []testreport.Test{test}, Mark: lettersFrom(token, "mark", 24)}
}

// rustCanary returns one statement, on one line, that fails its test with the
// mark if each assertion that the source uses panics by itself. It fails as the
// test ends, so code under test that forges a result and exits hides the canary too.
func rustCanary(source, token string, shouldPanic bool) string {
	var tries strings.Builder
	for _, form := range rustFailures {
		if form.macro == "assert" || strings.Contains(source, form.macro+"!") {
			fmt.Fprintf(&tries, " && lib::panic::catch_unwind(|| { %s!(%s); }).is_err()", form.macro, form.args)
		}
	}
	end := `struct End(lib::option::Option<lib::string::String>); impl lib::ops::Drop for End { fn drop(&mut self) { ` +
		`for text in self.0.take() { if lib::thread::panicking() { lib::eprintln!("{}", text) } else { lib::panic::panic_any(text) } } } } End(text)`
	if shouldPanic {
		end = `for text in text { lib::eprintln!("{}", text); return; }`
	}
	// The hook is silenced so that the tries do not crowd the mark out of the message.
	return fmt.Sprintf(` #[allow(warnings, unused_extern_crates, unused_qualifications, unreachable_code)] let _%s = { extern crate std as lib; `+
		`let n: i32 = 2; let hook = lib::panic::take_hook(); lib::panic::set_hook(lib::boxed::Box::new(|_| {})); `+
		`let ok = n == 2%s; lib::panic::set_hook(hook); `+
		`let text = lib::option::Option::Some(%q.chars().rev().collect::<lib::string::String>()).filter(|_| ok); %s };`,
		lettersFrom(token, "names", 5), &tries, backwards(lettersFrom(token, "mark", 24)), end)
}
