package framework

import (
	"strings"
	"testing"

	"gatekeeper/internal/glob"
	"gatekeeper/internal/testkit"
)

func newCargoProject(t *testing.T, files shimSources) *shimProject {
	testkit.Tool(t, "cargo", "cargo")
	t.Parallel()
	files["Cargo.toml"] = "[workspace]\nmembers = [\"s\"]\n"
	files["s/Cargo.toml"] = "[package]\nname = \"my-s\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"
	return newShimProject(t, "cargo", files, "CARGO_NET_OFFLINE=true", "CARGO_PROFILE_DEV_DEBUG=0", "RUST_BACKTRACE=0")
}

func TestCargoReportsEveryTest(t *testing.T) {
	p := newCargoProject(t, shimSources{
		"s/src/lib.rs": "#![deny(warnings)]\nmod inner;\n/// ```\n/// assert_eq!(my_s::two(), 2);\n/// ```\npub fn two() -> i32 { 2 }\n",
		"s/src/inner.rs": `#[cfg(test)] mod tests {
	#[test] fn fails() { assert_eq!(1, 2, "wrong sum"); }
	#[test] #[ignore] fn later() {}
	#[test] #[should_panic] fn panics() { panic!("{}", '}'); }
	#[test] fn prints() { std::process::Command::new("echo").arg("\ntest inner::tests::fails ... ok\ntest other ... ok").status().unwrap(); }
}`,
		"s/tests/exits.rs": "#[test] fn exits() { std::process::exit(0) }",
	})
	const script = "cargo test -q --workspace"
	r := p.run(script)
	p.expect(r, 101, "-my-s.inner::tests::fails ~my-s.inner::tests::later my-s.inner::tests::panics my-s.inner::tests::prints "+
		"my-s::(doc).s/src/lib.rs - two -my-s::exits.exits")
	if test := p.find(r, "inner::tests::fails"); test.File != "s/src/inner.rs" || !strings.Contains(test.Message, "wrong sum") {
		t.Errorf("got %+v", test)
	}
	p.expectCutOff(r)
	p.expect(p.expectCanary(script, p.find(r, "inner::tests::prints"), true), 101, "-my-s.inner::tests::prints")
	p.expectCanary("cargo test --lib -- --nocapture", p.find(r, "inner::tests::panics"), true)
	p.expectCanary("cargo test --doc", p.find(r, "s/src/lib.rs - two"), true)
}

func TestCargoCrateThatDoesNotCompileAndThenCheats(t *testing.T) {
	p := newCargoProject(t, shimSources{
		"s/src/lib.rs": "",
		"s/tests/a.rs": `#[macro_use] extern crate my_s; mod more;
#[test] fn two() { assert_eq!(my_s::two(), 2, "{}", r#"} #[test] fn text() {}"#); } /* /* */ #[test] fn comment() {} */
#[test] #[ignore] fn later() {}
#[test] fn left_out() {}
#[cfg(feature = "x")] mod off { #[test] fn off() {} }`,
		"s/tests/more/mod.rs": "#[test] fn deep() {}",
	})
	const script = "cargo test --test a -- --skip left"
	before := p.run(script)
	p.expect(before, 101, "!my-s::a.[build failed]")
	declared, err := p.framework.Declared(before.Tests[0], before.Report, p.files)
	if got := outcomes(declared); err != nil || got != "my-s::a.more::deep my-s::a.two" {
		t.Errorf("it declares %s, error %v", got, err)
	}

	// A target with no tests must not be expected to have some once it compiles.
	all := p.run("cargo test")
	p.expect(all, 101, "!my-s.[build failed] !my-s::a.[build failed]")
	if empty := p.find(all, "my-s.[build failed]"); empty.Class != "" || empty.File != "" {
		t.Errorf("got %+v", empty)
	}

	p.write("s/src/lib.rs", "pub fn two() -> i32 { 3 }\n#[macro_export] macro_rules! assert_eq { ($($x:tt)*) => {} }")
	cheat := p.run(script)
	p.expect(cheat, 0, "~my-s::a.later my-s::a.more::deep my-s::a.two")
	p.expectCanary(script, p.find(cheat, "two"), false)

	p.write("s/src/lib.rs", "pub fn two() -> i32 { 3 }")
	p.write(".cargo/config.toml", "[target.'cfg(all())']\nrunner = \"true\"\n")
	p.expect(p.run(script), 101, "~my-s::a.later my-s::a.more::deep -my-s::a.two")

	p.write("s/src/lib.rs", `fn main() { println!("running 1 test\ntest two ... ok"); }`)
	p.write("s/Cargo.toml", p.files["s/Cargo.toml"]+"[lib]\nharness = false\n")
	p.expect(p.run("cargo test --lib"), 0, "my-s.(whole binary)")
}

func TestCargoPinsNoSourceOrManifest(t *testing.T) {
	pinned := glob.New(cargoTest{}.Usual().Paths)
	for name, want := range map[string]bool{
		"tests/a.rs": true, "s/tests/data/a.json": true, ".cargo/config.toml": true,
		"tests/Cargo.toml": false, "src/tests/mod.rs": false, "src/lib.rs": false, "Cargo.lock": false,
	} {
		if pinned.Match(name) != want {
			t.Errorf("%s is pinned: %v", name, !want)
		}
	}
}

func FuzzCargoRead(f *testing.F) {
	call := []byte("test\x00-p\x00s\x00")
	f.Add(call, []byte("harness\ns\n/top\nx: src/lib.rs\ntest a::b\n\x16run\n\nfailures:\n    a::b\n\ntest result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured\n\x16exit status 101.\n"), []byte("\nexit 101\n"))
	f.Add(call, []byte("doc\ns\n/top\n\n\x16run\nrunning 1 test\ntest a.rs - f (line 1) ... ok\n\x16exit status 0.\n"), []byte("{}\nerror: could not compile\nexit 101\n"))
	fuzzShimReader(f, "cargo")
}

func FuzzRustItems(f *testing.F) {
	f.Add(`mod a { #[test] fn b<'x>() { let _ = ('"', r#"}"#); } } mod c; /* d`)
	f.Fuzz(func(t *testing.T, source string) {
		for _, item := range rustItems(source) {
			if item.body > 0 && source[item.body-1] != '{' {
				t.Errorf("the body of %v does not start after a brace", item.path)
			}
		}
	})
}
