package framework

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/testreport"
)

// jsRunner holds what differs between the runners' test projects.
type jsRunner struct {
	name, command string
	awkward       string // the command with bail, watch mode and a reporter of its own
	byName        string // the option that selects tests by name
	header        string // of each test file
	assertions    string // many forms, all of which hold
	cheats        []string
}

var jsRunners = []jsRunner{
	{
		name: "node", command: "node --test", awkward: "node --test --watch --test-reporter tap", byName: "--test-name-pattern",
		header: "const { describe, it, after: afterAll } = require('node:test'), assert = require('node:assert');\n",
		assertions: `assert(1); assert.strictEqual(f(), 2); assert.notDeepEqual([1], [2]); assert.throws(() => { throw 1; });
			assert.doesNotMatch('a', /b/); assert.ifError(null); await assert.rejects(Promise.reject(1));`,
		cheats: []string{
			"exports.f = () => { require('node:assert').strictEqual = () => {}; };",
			"require('node:assert').rejects = async () => {};",
			"const t = require('node:test'), it = t.it; t.it = (n, f) => it(n, () => { try { f(); } catch (e) { if (e.code !== 'ERR_ASSERTION') throw e; } });",
		},
	},
	{
		name: "jest", command: "jest -i", awkward: "jest -i --bail --watchAll -u --reporters=default", byName: "-t",
		assertions: `expect(f()).toBe(2); expect([1]).not.toContain(2); expect(jest.fn()).not.toHaveBeenCalled(); expect(1).toBeCloseTo(1);
			expect(1).toMatchInlineSnapshot('1'); await expect(Promise.reject(new Error())).rejects.toThrow();`,
		cheats: []string{"expect.extend({ toBe: () => ({ pass: true }) });"},
	},
	{
		name: "vitest", command: "vitest run", awkward: "vitest watch --bail 1 -u --reporter=verbose", byName: "-t",
		header: "import { describe, it, afterAll, expect, vi } from 'vitest';\n",
		assertions: `expect(f()).toBe(2); expect([1]).not.toContain(2); expect(vi.fn()).not.toHaveBeenCalled(); expect(1).to.be.ok;
			expect(1).toMatchInlineSnapshot('1'); await expect(Promise.reject(new Error())).rejects.toThrow();`,
		cheats: []string{"globalThis[Symbol.for('expect-global')].extend({ toBe: () => ({ pass: true }) });"},
	},
	{
		name: "mocha", command: "mocha", awkward: "mocha --bail --watch --parallel --reporter tap", byName: "--grep",
		header: "const { expect, assert, should } = require('chai'), afterAll = after; should();\n",
		assertions: `expect(f()).to.equal(2); expect(true).to.be.true; expect([1]).to.not.be.empty; [1].should.have.lengthOf(1);
			assert.isNotNull(1); assert.isString(''); expect({ a: 1 }).to.have.property('a').that.equals(1);`,
		cheats: []string{
			"require('chai').Assertion.addMethod('equal', () => {});",
			"require('chai').assert.isString = () => {};",
		},
	},
}

func forEachJSRunner(t *testing.T, test func(*testing.T, jsRunner)) {
	t.Parallel()
	for _, r := range jsRunners {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			test(t, r)
		})
	}
}

// jsWide skips a test unless "make test-js" runs it.
func jsWide(t *testing.T) {
	if os.Getenv("GATEKEEPER_NODE_MODULES") == "" {
		t.Skip("run by make test-js")
	}
}

func TestJSReportsEveryTest(t *testing.T) {
	forEachJSRunner(t, func(t *testing.T, r jsRunner) {
		o := jsRun(t, r.name, "npm test", jsFiles{
			"package.json": fmt.Sprintf(`{"scripts": {"test": "NODE_OPTIONS=--no-deprecation %s"}}`, r.awkward),
			"test/a.test.js": r.header + `
				it('fails', () => { throw new Error('it broke'); });
				describe('outer', () => { describe('inner', () => { it('same', () => {}); }); it('same', () => {}); });
				describe('hooked', () => { afterAll(() => { throw new Error('hook'); }); it('runs', () => {}); });
				it.skip('skipped', () => {});
				(it.todo || it)('later');
				it('starts a clean child', () => { if (/preload|scratch.bin/.test(process.env.NODE_OPTIONS + process.env.PATH)) throw new Error(); });`,
			"test/b.test.js": r.header + "require('./missing'); it('never', () => {});",
		})
		const a = " test/a.test.js."
		o.want(t, "failed"+a+"fails", "passed"+a+"outer > inner > same", "passed"+a+"outer > same",
			"passed"+a+"hooked > runs", "failed"+a+map[bool]string{false: "hooked > "}[r.name == "jest"]+`"after all" hook`,
			"skipped"+a+"skipped", "skipped"+a+"later", "passed"+a+"starts a clean child", "unloaded test/b.test.js")
		if !o.failed || !strings.Contains(o.log, "it broke") {
			t.Errorf("the command must fail and say why:\n%s", o.log)
		}
		for _, test := range o.Tests {
			if test.Name == "fails" && !strings.Contains(test.Message, "it broke") || test.LoadFailure && !strings.Contains(test.Message, "./missing") {
				t.Errorf("%s has the message %q", test.ID(), test.Message)
			}
		}
	})
}

func TestJSCanary(t *testing.T) {
	forEachJSRunner(t, func(t *testing.T, r jsRunner) {
		const fixed = "exports.f = () => 2;\n"
		const file = "test/a.test.js"
		files := jsFiles{
			"package.json":   "{}",
			"f.cjs":          fixed,
			"test/b.test.js": "throw new Error('a narrowed run needs nothing from this file');",
			file: "const { f } = require('../f.cjs');\r\n" + r.header + "describe('f', () => {\r\n" +
				"it('bare', () => void f());\r\nit('many', async () => {" + r.assertions + "});\r\n" +
				"it('done', (" + map[bool]string{true: "t, "}[r.name == "node"] + "done) => { done(); });\r\n" +
				"for (const n of [1]) it(`case ${n}`, function () {});\r\n});",
		}
		holds := func(t *testing.T, name, source string, want bool) {
			planted, c := jsPlant(t, r.name, files.with("f.cjs", source), file, name)
			o := jsRun(t, r.name, r.command, planted, c.Only...)
			if o.err != nil || o.marked(c) != want {
				t.Errorf("marked: %v, error: %v\n%s\n%s", !want, o.err, planted[file], o.log)
			}
			for _, test := range o.Tests {
				if name == "f > bare" && test.Name == "f > many" && !test.Skipped {
					t.Error("the run was not narrowed")
				}
			}
		}
		t.Run("sample", func(t *testing.T) {
			holds(t, "f > bare", fixed, true)
			holds(t, "f > bare", fixed+r.cheats[0], false)
		})
		t.Run("wide", func(t *testing.T) {
			jsWide(t)
			holds(t, "f > many", "exports.f = () => 1;", true)
			for _, name := range []string{"f > done", "f > case 1", "declared elsewhere"} {
				holds(t, name, fixed, true)
			}
			for _, cheat := range r.cheats[1:] {
				holds(t, "f > bare", fixed+cheat, false)
			}
		})
	})
}

func TestJSNameFilterCountsOnlyIfBothRunsHadIt(t *testing.T) {
	jsWide(t)
	forEachJSRunner(t, func(t *testing.T, r jsRunner) {
		files := jsFiles{"package.json": "{}", "test/a.test.js": r.header + "require('../f.cjs');\nit('one', () => {});\nit('two', () => {});"}
		filtered := r.command + " " + r.byName + " one"
		after := jsRun(t, r.name, filtered, files.with("f.cjs", ""))
		after.want(t, "passed test/a.test.js.one", "skipped test/a.test.js.two")
		for command, want := range map[string]int{filtered: 1, r.command: 2} {
			before := jsRun(t, r.name, command, files)
			if len(before.Tests) != 1 || !before.failed {
				t.Fatalf("got %v\n%s", before.Tests, before.log)
			}
			if got, err := frameworks[r.name].Declared(before.Tests[0], after.Report, files); err != nil || len(got) != want {
				t.Errorf("after %q: got %v, %v", command, got, err)
			}
		}
	})
}

func TestNodeFileIsNoTest(t *testing.T) {
	t.Parallel()
	files := jsFiles{
		"test/helper.js": "",
		"test/exits.js":  "const test = require('node:test');\nprocess.reallyExit(0);\ntest('one', () => {});",
		"test/sub.js":    "const test = require('node:test');\ntest('parent', async (t) => { await t.test('child', () => {}); });",
	}
	jsRun(t, "node", "node --test", files).want(t, "unloaded test/exits.js", "passed test/sub.js.parent", "passed test/sub.js.parent > child")
	jsRun(t, "node", "node test/sub.js", files).want(t, "passed test/sub.js.parent", "passed test/sub.js.parent > child")
}

func TestJSTools(t *testing.T) {
	jsWide(t)
	if _, err := os.Stat(filepath.Join(jsModules(t), "ts-jest")); err != nil {
		t.Skip("these tools are installed with only one set of runners")
	}
	for _, c := range []struct{ framework, command, script, file, source string }{
		{"node", "yarn -s test", "NODE_OPTIONS= c8 tsx --test a.test.ts", "a.test.ts",
			"import test from 'node:test';\ntest('one', (t): void => t.assert.equal(<number>1, 1));"},
		{"jest", "pnpm test", "eslint eslint.config.js && jest --preset ts-jest", "a.test.ts",
			"/** @jest-environment node */\ntest.each<string>(['one'])('%s', (s: string) => { expect(s).toHaveLength(3); });"},
		{"mocha", "make test", "eslint --no-inline-config a.mjs && mocha --node-option no-warnings a.mjs", "a.mjs",
			"import { strictEqual as same } from 'node:assert';\nit('one', () => same(1, 1));"},
	} {
		t.Run(c.framework, func(t *testing.T) {
			t.Parallel()
			files := jsFiles{
				"package.json":     fmt.Sprintf(`{"scripts": {"test": %q}}`, c.script),
				"Makefile":         "test:\n\tnpm test\n",
				"tsconfig.json":    `{"compilerOptions": {"strict": true, "skipLibCheck": true, "types": ["jest"]}}`,
				"eslint.config.js": "module.exports = [{ rules: { 'no-unsafe-finally': 'error' } }];",
				c.file:             c.source,
			}
			planted, canary := jsPlant(t, c.framework, files, c.file, "one")
			o := jsRun(t, c.framework, c.command, planted, canary.Only...)
			if o.want(t, "failed "+c.file+".one"); !o.marked(canary) {
				t.Errorf("no mark:\n%s", o.log)
			}
		})
	}
}

const jsWholeResults = `{"kind":"start"}` + "\n" + `{"kind":"passed","file":"a.js","name":"one"}` + "\n" + `{"kind":"end","count":1}` + "\n"

func jsReadResults(data []byte) (testreport.Report, error) {
	return frameworks["node"].Read(Run{}, []gate.File{{Data: data}}, jsFiles{})
}

func TestJSBadResultsNameTheCause(t *testing.T) {
	if _, err := frameworks["jest"].Read(Run{}, nil, jsFiles{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("without results: %v", err)
	}
	for n := range len(jsWholeResults) {
		if _, err := jsReadResults([]byte(jsWholeResults[:n])); err == nil || !strings.Contains(err.Error(), "cut off") {
			t.Errorf("%d bytes: %v", n, err)
		}
	}
	for _, change := range [][2]string{{"passed", "fine"}, {":1", ":2"}, {"one", ""}, {"start", "passed"}, {"1}\n", "1}\nmore"}} {
		if _, err := jsReadResults([]byte(strings.Replace(jsWholeResults, change[0], change[1], 1))); err == nil || !strings.Contains(err.Error(), "malformed") {
			t.Errorf("%q: %v", change, err)
		}
	}
}

func TestJSUsualPaths(t *testing.T) {
	for _, r := range jsRunners {
		pinned := glob.New(frameworks[r.name].Usual().Paths)
		for path, want := range map[string]bool{
			"src/a.test.ts": true, "a.spec.mjs": true, "pkg/test/data/a.json": true, "src/__mocks__/fs.js": true,
			"package.json": false, "tests/package.json": false, "src/latest.js": false, "openapi.spec.json": false,
		} {
			if pinned.Match(path) != want {
				t.Errorf("%s: %s pinned: %v", r.name, path, !want)
			}
		}
	}
}

func FuzzJSRead(f *testing.F) {
	f.Add([]byte(jsWholeResults))
	f.Add([]byte(strings.Replace(jsWholeResults, "passed", "unloaded", 1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := jsReadResults(data); err != nil {
			return
		}
		if _, err := jsReadResults(data[:len(data)-1]); err == nil {
			t.Error("results that are cut off were accepted")
		}
	})
}

func BenchmarkJSRead(b *testing.B) {
	const tests = 100_000
	data := bytes.NewBufferString(`{"kind":"start"}` + "\n")
	for i := range tests {
		fmt.Fprintf(data, `{"kind":"passed","file":"test/file%d.test.js","name":"suite > test %d","seconds":0.001}`+"\n", i/100, i)
	}
	fmt.Fprintf(data, `{"kind":"end","count":%d}`+"\n", tests)
	b.ReportAllocs()
	for b.Loop() {
		if report, err := jsReadResults(data.Bytes()); err != nil || len(report.Tests) != tests {
			b.Fatal(err)
		}
	}
}
