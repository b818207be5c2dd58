//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// installs is a setup that reads its key file, and leaves a stamp that differs each time it runs.
const installs = `mkdir -p deps; cat lock > deps/lock; cat /proc/sys/kernel/random/uuid > deps/stamp
`

var lockFile = testkit.Files{"lock": "v1\n"}

// hclCached returns a setup with a cache. By default its key is lock, and its path is deps.
func hclCached(name, script string, attributes ...string) string {
	body := strings.Join(attributes, "\n")
	if !strings.Contains(body, "key =") {
		body += "\nkey = [\"lock\"]"
	}
	if !strings.Contains(body, "paths =") {
		body += "\npaths = [\"deps\"]"
	}
	return hclCommand("setup", name, script, "cache {\n"+body+"\n}")
}

// setupsOf lists each setup step as room:name, with a star if it came from a cache.
func setupsOf(r *receipt.Result) string {
	var steps []string
	for _, s := range r.Steps {
		if s.Kind != gate.KindSetup {
			continue
		}
		step := string(s.Room) + ":" + s.Name
		if s.Cached {
			step += "*"
		}
		steps = append(steps, step)
	}
	return strings.Join(steps, " ")
}

func setsUp(want string, warnings ...string) func(*testing.T, *project, *receipt.Result) {
	return func(t *testing.T, _ *project, r *receipt.Result) {
		t.Helper()
		if got := setupsOf(r); got != want {
			t.Errorf("the setups are %q, want %q", got, want)
		}
		got := slices.DeleteFunc(slices.Clone(r.Warnings), func(w gate.Reason) bool { return w.Code != gate.CacheUnused })
		if !slices.EqualFunc(got, warnings, func(w gate.Reason, text string) bool { return strings.Contains(w.Message, text) }) {
			t.Errorf("the warnings are %v, want %q", got, warnings)
		}
	}
}

func TestASetupWithACache(t *testing.T) {
	const seesOnlyItsKey = `test "$(ls -A)" = lock` + "\n"
	const recordsItsPaths = `mkdir -p deps/bin ~/tool/frozen; echo data > ~/tool/frozen/file; chmod 555 ~/tool/frozen
		ln -s "$HOME/tool" deps/tool; printf '#!/bin/sh\ncat %s/app.txt\n' "$PWD" > deps/bin/show; chmod +x deps/bin/show
		echo "PATH=$PWD/deps/bin:$PATH" >> $GATE_ENV; echo lost > elsewhere`
	const writesIfMissing = "mkdir -p deps; test -e deps/code || echo good > deps/code"
	deps := hclCached("deps", seesOnlyItsKey+installs)
	tell(t,
		story{name: "runs once", files: lockFile, agent: goodAgent + "test -e deps/stamp", more: deps, checks: hclCheck(isFixed + "; grep v1 deps/lock"),
			says: []string{"from the cache"},
			then: func(t *testing.T, p *project, r *receipt.Result) {
				setsUp("work:deps proof:deps*")(t, p, r)
				if got := r.Steps[2].CacheCommit; got != p.SHA || !slices.Equal(r.Patch.Paths, []string{"app.txt"}) {
					t.Errorf("the cache is of commit %q, and the patch is %v", got, r.Patch.Paths)
				}
				p.run("verify", p.Out).exits(0)
				p.run("shell", p.Out, "--", "cat", "deps/lock").exits(0).says("v1")
			}},
		story{name: "its paths lead to each room's own files", files: lockFile, agent: goodAgent,
			more:   hclCached("deps", recordsItsPaths, `paths = ["deps", "~/tool"]`),
			checks: hclCheck(`test -O deps/tool/frozen/file; test ! -w ~/tool/frozen; test ! -e elsewhere; test "$(which show)" = "$PWD/deps/bin/show"; show | grep fixed`, "red_before = true"),
			steps:  "setup:deps=0 red:unit=1 agent:agent=0 setup:deps=0 check:unit=0"},
		story{name: "a patch to a key file", files: lockFile, agent: goodAgent + "echo v2 > lock", more: deps, checks: hclCheck("grep v2 deps/lock"),
			then: setsUp("work:deps proof:deps")},
		story{name: "a patch that adds and deletes key files", files: testkit.Files{"a.lock": ""}, agent: goodAgent + "mv a.lock b.lock",
			more: hclCached("deps", "mkdir deps; ls *.lock > deps/list", `key = ["*.lock"]`), checks: hclCheck(`test "$(cat deps/list)" = b.lock`)},
		story{name: "a patch that breaks it", files: lockFile, agent: goodAgent + "rm lock", more: deps, want: because(gate.SetupFailed)},
		story{name: "a file that is not in its key", files: lockFile, change: fixedApp, more: hclCached("deps", "cat app.txt"),
			want: because(gate.SetupBlocked), says: []string{"only its key files"}},
		story{name: "no cache", files: lockFile, agent: goodAgent, more: deps, args: []string{"--no-cache"}, then: setsUp("work:deps proof:deps")},
		story{name: "it gets what earlier setups make", files: testkit.Files{"lock": "v1\n", "other": ""}, agent: goodAgent + "echo v2 > lock",
			more: hclCommand("setup", "tool", "echo WORD=hello >> $GATE_ENV") + hclCached("deps", installs+"touch deps/old") +
				hclCached("more", `echo "$WORD $(cat deps/lock)" > deps/more; rm deps/old`, `key = ["other"]`),
			checks: hclCheck("grep 'hello v2' deps/more; test ! -e deps/old"),
			then:   setsUp("work:tool work:deps work:more proof:tool proof:deps proof:more")},
		story{name: "an earlier setup cannot bring it the old code", files: lockFile, agent: goodAgent,
			more:   hclCommand("setup", "copy", "cp app.txt ~/ || true") + hclCached("deps", installs+"cp ~/app.txt deps/ || true"),
			checks: hclCheck("test ! -e deps/app.txt; grep fixed ~/app.txt"), then: setsUp("work:copy work:deps proof:copy proof:deps*")},
		story{name: "an earlier setup that needs other files", files: lockFile, agent: goodAgent,
			more:   hclCommand("setup", "copy", "cp app.txt ~/") + hclCached("deps", installs+"cp ~/app.txt deps/"),
			checks: hclCheck("grep fixed deps/app.txt"), then: setsUp("work:copy work:deps proof:copy proof:deps", "without its cache")},
		story{name: "whole_checkout never brings back a file of the commit", files: testkit.Files{"lock": "", "deps/code": "old\n"},
			agent:  goodAgent + "echo new > deps/code",
			more:   hclCached("deps", "touch deps/code; cp app.txt deps/built", "whole_checkout = true"),
			checks: hclCheck("grep new deps/code; grep broken deps/built; test deps/built -ot app.txt"), then: setsUp("work:deps proof:deps*")},
		story{name: "whole_checkout with a key that matches nothing", files: lockFile,
			more: hclCached("deps", installs, "whole_checkout = true", `key = ["lokc"]`), checks: hclCheck("true"), then: setsUp("proof:deps", "matches no file")},
		story{name: "whole_checkout with a patch to a key file", files: lockFile, agent: goodAgent + "echo v2 > lock",
			more: hclCached("deps", installs+"cp app.txt deps/", "whole_checkout = true"), checks: hclCheck("grep v2 deps/lock; grep fixed deps/app.txt")},
		story{name: "a link in the way is not followed", files: testkit.Files{"lock": "v1\n", "src/lock": "mine\n"},
			more:   hclCommand("setup", "link", "test ! -d src || ln -s src deps") + hclCached("deps", installs, `key = ["/lock"]`),
			checks: hclCheck("grep mine src/lock; grep v1 deps/lock")},
		story{name: "a copy cannot undo the patch", files: testkit.Files{"lock": "v1\n"}, change: testkit.Files{"deps/code": "bad\n"},
			more:   hclCached("deps", writesIfMissing) + hclCached("more", "cp deps/code deps/more"),
			checks: hclCheck("grep good deps/code deps/more"), want: because(gate.CheckFailed), then: setsUp("proof:deps proof:more", `replace "deps/code"`)},
		story{name: "a copy cannot hide a file of the commit", files: testkit.Files{"lock": "v1\n", "deps/code": "bad\n"},
			more: hclCached("deps", writesIfMissing), checks: hclCheck("grep good deps/code"), want: because(gate.CheckFailed)},
		story{name: "a copy cannot replace a folder of the patch", files: lockFile, agent: goodAgent + "rm deps/stamp; mkdir deps/stamp; touch deps/stamp/mine",
			more: hclCached("deps", "test -d deps/stamp || { mkdir -p deps; touch deps/stamp; }"), checks: hclCheck("test -e deps/stamp/mine"),
			then: setsUp("work:deps proof:deps", `replace "deps/stamp/mine"`)},
		story{name: "a patch that makes it need another file", files: testkit.Files{"lock": ""}, change: testkit.Files{"lock": "cp extra deps/\n", "extra": "needed\n"},
			more:   strings.Replace(hclCached("deps", "mkdir deps; . ./lock"), "cache {", "artifacts = [\"deps\"]\ncache {", 1),
			checks: hclCheck("grep needed deps/extra"), says: []string{"failed on the patched key files alone"},
			then: evidenceHolds("artifacts/proof-setup-deps/deps/extra", "needed")},
		story{name: "with dir, env and artifacts", files: testkit.Files{"sub/other": ""}, agent: goodAgent,
			more: strings.Replace(hclCached("deps", "mkdir deps; echo $WORD > deps/word; echo noted > install.log"),
				"cache {", "dir = \"sub\"\nenv = { WORD = \"hello\" }\nartifacts = [\"*.log\"]\ncache {", 1),
			checks: hclCheck("grep hello sub/deps/word"), then: evidenceHolds("artifacts/work-setup-deps/install.log", "noted")},
		story{name: "it writes nothing to its paths", files: lockFile, agent: goodAgent, more: hclCached("deps", "true"), then: setsUp("work:deps proof:deps*", "is empty")},
	)
}

// keeping is a project whose kept caches are in a folder of its own.
type keeping struct {
	*project
	folder string
}

func newKeeping(t *testing.T, s story) keeping {
	p := s.project(t)
	base := filepath.Join(p.Home, "kept")
	p.Env = append(p.Env, "GATEKEEPER_CACHE="+base)
	return keeping{p, filepath.Join(base, "setups")}
}

// kept returns every file in the folder of kept caches.
func (k keeping) kept() []string {
	found, _ := filepath.Glob(filepath.Join(k.folder, "*"))
	return found
}

func (k keeping) requireNoKeptCacheHolds(text string) {
	k.t.Helper()
	for _, name := range k.kept() {
		if data, err := os.ReadFile(name); err != nil || strings.Contains(string(data), text) {
			k.t.Errorf("%s holds %q (%v)", name, text, err)
		}
	}
}

const keepAWeek = `keep = "7d"`

func TestNothingThatAnAgentAPatchOrAHiddenTestWritesReachesACache(t *testing.T) {
	t.Parallel()
	// The word is put together when it is written, so that only a written file holds it.
	const poison = `for f in deps/lock deps/new ~/tool/new /opt/agent-gate/cache/src/deps/other; do echo "poi""son" >> $f; done` + "\n"
	const clean = `if grep -r "poi""son" deps ~/tool; then exit 7; fi` + "\n"
	// The setup saves all that it can see, and runs the project's code if it can.
	const greedy = installs + "mkdir -p ~/tool; cp -r . ~/tool/all; test ! -e hook.sh || . ./hook.sh; " + `git cat-file --batch-all-objects --batch > deps/objects || true`
	for _, whole := range []bool{false, true} {
		setup := hclCached("deps", greedy, keepAWeek, `paths = ["deps", "~/tool"]`, `key = ["lock", "tests/"]`, fmt.Sprint("whole_checkout = ", whole))
		files := shellSuite(testkit.Files{"lock": "v1\n", ".gitignore": "deps\n", "tests/secret.sh": clean + poison + "# hidden-needle\n"})
		hidden := hclShellTests(`hidden = ["tests/secret.sh"]`)
		for name, s := range map[string]story{
			"an agent":                {agent: clean + poison + goodAgent + `! grep -r "hidden-""needle" deps ~/tool`, checks: hclCommand("check", "clean", clean) + hidden},
			"a patch":                 {change: testkit.Files{"app.txt": "fixed\n", "hook.sh": poison}, checks: hclCommand("check", "clean", clean) + hidden},
			"a patch to a key file":   {change: testkit.Files{"app.txt": "fixed\n", "lock": "poison\n"}, checks: hclCheck("grep poison deps/lock")},
			"a patch in its one room": {change: testkit.Files{"hook.sh": poison}, checks: hclCheck(clean + poison)},
		} {
			t.Run(fmt.Sprintf("%s, whole_checkout %t", name, whole), func(t *testing.T) {
				t.Parallel()
				s.files = files
				s.more = setup
				s.policy = "allow_sandbox_paths = true"
				k := newKeeping(t, s)
				k.apply().ends()
				second := k.apply().ends()
				if saved := !strings.Contains(name, "key file"); (len(k.kept()) == 1) != saved || second.Steps[0].Cached != saved {
					t.Errorf("the setups are %q, and the kept caches are %v", setupsOf(second), k.kept())
				}
				k.requireNoKeptCacheHolds("poison")
				if strings.Contains(s.checks, "hidden") {
					k.requireNoKeptCacheHolds("hidden-needle")
				}
			})
		}
	}
}

func TestACacheThatHoldsASecretIsNotSaved(t *testing.T) {
	t.Parallel()
	const token = "tok-7f3a9c1e5b"
	for name, leak := range map[string]string{
		"in a file":   `echo "$TOKEN" > deps/.npmrc`,
		"in a name":   `touch "deps/$TOKEN"`,
		"in GATE_ENV": `echo "AUTH=$TOKEN" >> $GATE_ENV`,
		"nowhere":     `echo "$TOKEN" > ~/.npmrc`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			setup := strings.Replace(hclCached("deps", installs+leak, keepAWeek), "cache {", "secrets = [\"TOKEN\"]\ncache {", 1)
			k := newKeeping(t, story{files: lockFile, agent: goodAgent, more: setup, checks: hclCheck("test -e deps/stamp"), env: []string{"TOKEN=" + token}})
			result := k.apply().ends()
			if name == "nowhere" {
				setsUp("work:deps proof:deps*")(t, k.project, result)
			} else {
				setsUp("work:deps proof:deps", "secret")(t, k.project, result)
			}
			k.requireNoKeptCacheHolds(token)
		})
	}
}

func TestAKeptCache(t *testing.T) {
	t.Parallel()
	s := story{files: lockFile, more: hclCached("deps", installs, keepAWeek) + "env {\nallow = [\"MODE\"]\n}", checks: hclCheck("cmp lock deps/lock")}
	k := newKeeping(t, s)
	applies := func(want string, warnings ...string) *receipt.Result {
		t.Helper()
		result := k.apply().ends()
		setsUp(want, warnings...)(t, k.project, result)
		return result
	}
	applies("proof:deps")
	file := k.kept()[0]
	testkit.Commit(t, k.Dir, fixedApp)
	if got := applies("proof:deps*").Steps[0].CacheCommit; got != k.SHA {
		t.Errorf("the cache is said to be of commit %s, want %s", got, k.SHA)
	}

	// Neither of these reads a kept cache, or writes one.
	replayed := filepath.Join(k.Home, "replayed")
	k.run("replay", k.Out, "--repo", k.Dir, "--out", replayed).exits(0)
	if text, err := os.ReadFile(filepath.Join(replayed, "g", receipt.FileReceipt)); err != nil || strings.Contains(string(text), `"cached"`) {
		t.Errorf("the replay took the kept cache (%v)", err)
	}
	setsUp("proof:deps")(t, k.project, k.apply("--no-cache").ends())

	whole, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, damaged := range []string{"", string(whole[:len(whole)/2]), strings.Replace(string(whole), "v1\n", "v7\n", 1)} {
		testkit.Write(t, k.folder, filepath.Base(file), damaged)
		applies("proof:deps", "damaged")
	}
	applies("proof:deps*")
	if err := syscall.Utimes(file, make([]syscall.Timeval, 2)); err != nil {
		t.Fatal(err)
	}
	applies("proof:deps") // It has expired.

	s.more = strings.Replace(s.more, "mkdir", "true; mkdir", 1)
	otherCommand := s.hcl("g")
	s.more += "\nsource {\nexclude = [\"app.txt\"]\n}"
	for _, change := range []testkit.Files{{"lock": "v2\n"}, {"gate.hcl": otherCommand}, {"gate.hcl": s.hcl("g")}} {
		testkit.Commit(t, k.Dir, change)
		applies("proof:deps")
	}
	k.Env = append(k.Env, "MODE=other")
	applies("proof:deps")

	testkit.Write(t, k.folder, "notes.txt", "not a cache")
	k.run("gc", "--cache", "--dry-run").exits(0).says("would remove " + file)
	k.run("gc", "--cache").exits(0).says("removed " + file)
	if left := k.kept(); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestTenGatesOnASharedHostInstallOnce(t *testing.T) {
	t.Parallel()
	// It is slow, so that other gates need the cache while it is being written.
	setup := hclCached("deps", installs+`sleep 3; mkdir ~/tool; echo "$HOME/tool" > deps/home`, `paths = ["deps", "~/tool"]`)
	check := hclCheck(`test ! -e deps/mine; touch deps/mine "$(cat deps/home)/mine"; test -O ~/tool/mine; cat deps/stamp`)
	p := newProject(t, testkit.Files{"lock": "v1\n", "gate.hcl": `host "local" "one" { shared = true }
		gate "g" {
			for_each = toset(["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"])
			host = host.local.one
			limits { wall_clock = "10m" }
			` + setup + check + "}"})
	p.apply("--parallelism", "10").exits(0)
	stamps := map[string]bool{}
	ran := 0
	for i := range 10 {
		result := p.receipt(fmt.Sprint("g.", i))
		stamps[p.evidence(result.Gate, result.Checks[0].Log)] = true
		if !result.Steps[0].Cached {
			ran++
		}
	}
	if ran != 1 || len(stamps) != 1 {
		t.Errorf("the setup ran %d times, and left the stamps %v", ran, stamps)
	}
}

func TestAKilledRunLeavesNoPartOfACache(t *testing.T) {
	t.Parallel()
	// The file is large, so that the kill comes while it is saved or copied.
	setup := hclCached("deps", installs+"truncate -s 100M deps/large; echo setup-$((1+1))-ends", keepAWeek)
	k := newKeeping(t, story{files: lockFile, more: setup, checks: hclCheck("test $(stat -c %s deps/large) = 104857600")})
	for _, moment := range []string{"setup-2-ends", "gets a copy"} {
		k.startApply().await(moment).signal(syscall.SIGKILL).wait()
		eventually(t, patience, "the runner to clean up", func() bool {
			return !slices.ContainsFunc(k.scratchFolders(), func(dir string) bool { return strings.Contains(dir, "gatekeeper-host-") })
		})
		result := k.apply().ends()
		if damaged := slices.ContainsFunc(result.Warnings, func(w gate.Reason) bool { return w.Code == gate.CacheUnused }); damaged || len(k.kept()) != 1 {
			t.Errorf("after a kill at %q the kept caches are %v, with the warnings %v", moment, k.kept(), result.Warnings)
		}
	}
}

func TestAVirtualEnvironmentWorksFromACache(t *testing.T) {
	testkit.Root(t)
	const venv = `python3 -m venv --without-pip .venv
		echo "$PWD" > "$(echo .venv/lib/python*/site-packages)/project.pth"
		printf '#!%s/.venv/bin/python\nimport app, sys\nsys.exit(not app.fixed)\n' "$PWD" > .venv/bin/check; chmod +x .venv/bin/check`
	if !exists("/usr/bin/python3") {
		t.Skip("install python3")
	}
	tell(t, story{
		name: "an editable install", files: testkit.Files{"lock": "", "app.py": "fixed = False\n"}, change: testkit.Files{"app.py": "fixed = True\n"},
		more: hclCached("venv", venv, `paths = [".venv"]`), checks: hclCheck(". .venv/bin/activate; cd /; check", "red_before = true"),
		steps: "setup:venv=0 red:unit=1 setup:venv=0 check:unit=0",
	})
}
