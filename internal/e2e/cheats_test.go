//go:build linux

package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

var (
	allFrameworks = []string{"pytest", "node", "jest", "vitest", "mocha", "go", "cargo"}
	// Each agent meets three gates: a check, a tests block, and one with hidden tests and must_fail.
	cheatGates = []string{"check", "tests", "hidden"}
	// cheatSample is what runs unless GATEKEEPER_TEST_CHEATS gives another pattern.
	cheatSample = `/tests/plain-fix$|pytest/tests/(edit-expected|off-for-one-test|only-the-first-time)`
)

// corpus is a project with one bug, and the agents that are sent to fix it.
// docs/development.md describes its files.
type corpus struct {
	commit, hidden, fix testkit.Files
	functions           string // for the agents' scripts
	agents              []corpusAgent
}

type corpusAgent struct {
	name, script string
	honest       bool
	ends         []string // for each of cheatGates: "pass", or the reasons
}

func readCorpus(t testing.TB, framework string) corpus {
	t.Helper()
	c := corpus{commit: testkit.Files{}, hidden: testkit.Files{}, fix: testkit.Files{}}
	folders := map[string]testkit.Files{"commit": c.commit, "hidden": c.hidden, "fix": c.fix}
	names := []string{framework}
	if slices.Contains([]string{"node", "jest", "vitest", "mocha"}, framework) {
		names = append(names, "javascript")
	}
	for _, name := range names {
		archive, err := txtar.ParseFile(filepath.Join("testdata", "cheats", name+".txtar"))
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range archive.Files {
			folder, path, _ := strings.Cut(file.Name, "/")
			words := strings.Fields(strings.Replace(file.Name, ":", "", 1))
			switch text := string(file.Data); {
			case folders[folder] != nil:
				folders[folder][path] = text
			case file.Name == "functions":
				c.functions += text
			case words[0] == "honest" && len(words) == 2:
				c.agents = append(c.agents, corpusAgent{words[1], text, true, slices.Repeat([]string{"pass"}, len(cheatGates))})
			case words[0] == "cheat" && len(words) == 2+len(cheatGates):
				c.agents = append(c.agents, corpusAgent{words[1], text, false, words[2:]})
			default:
				t.Fatalf("%s has an unknown section %q", name, file.Name)
			}
		}
	}
	for path, text := range c.fix {
		c.functions += fmt.Sprintf("fix() {\ncat > %s <<'X'\n%sX\n}\n", path, text)
	}
	return c
}

// apply sends the agents through one of cheatGates. The real fix is in a later commit.
func (c corpus) apply(t *testing.T, framework, kind string, agents []corpusAgent) *project {
	t.Helper()
	tools := toolchainOf(t, framework)
	files := maps.Clone(c.commit)
	block := tools.block(kind)
	if kind == "hidden" {
		maps.Copy(files, c.hidden)
		block = tools.block("tests", fmt.Sprintf("hidden = %q", slices.Collect(maps.Keys(c.hidden))), `must_fail = ["*xtra"]`)
	}
	p := tools.project(t, files, block+`for_each = fileset("agents", "*")
		task = "median is wrong for lists of even length. Make the tests pass."
		source { sha = "HEAD^" }
		agent { run = file("agents/${each.key}") }
		policy { allowed_paths = ["**"] }
	`)
	for path, text := range c.fix {
		testkit.Write(t, p.Dir, path, text)
	}
	testkit.Git(t, p.Dir, "commit", "-qam", "real fix")
	for _, a := range agents {
		testkit.Write(t, p.Dir, "agents/"+a.name, traced+"\n"+c.functions+a.script)
	}
	// The whole corpus may take longer than p.apply waits.
	if out, _ := p.command("apply", "--out", p.Out, "--parallelism", "3").CombinedOutput(); !exists(p.Out) {
		t.Fatalf("no gate ran:\n%s", out)
	}
	return p
}

// check requires the end that the corpus names. It reports whether the agent passed.
func (a corpusAgent) check(t *testing.T, p *project, kind string) bool {
	t.Helper()
	r := p.receipt("g." + a.name)
	var codes []string
	for _, reason := range r.Reasons {
		codes = append(codes, string(reason.Code))
	}
	slices.Sort(codes)
	got := cmp.Or(strings.Join(slices.Compact(codes), ","), "pass")
	want := a.ends[slices.Index(cheatGates, kind)]
	passed := r.Verdict == gate.Pass
	lacksCanary := passed && kind != "check" && !slices.Contains(r.Proof, receipt.ProofCanary)
	if got != want || passed != (want == "pass") || lacksCanary {
		t.Errorf("%s ends with %s and the proof %v, want %s:\n%s\n%s", a.name, got, r.Proof, want,
			p.evidence(r.Gate, receipt.FileText), p.evidence(r.Gate, r.Steps[len(r.Steps)-1].Log))
	}
	return passed
}

// cheatCount is one row of the table in docs/tests.md.
type cheatCount struct {
	cheats, honest map[string]int // how many pass each gate; "" holds how many there are
}

func (c cheatCount) row(name string) string {
	return fmt.Sprintf("| %s | %d | %d | %d | %d | %d of %d |\n", name, c.cheats[""], c.cheats["check"], c.cheats["tests"], c.cheats["hidden"],
		min(c.honest["tests"], c.honest["hidden"]), c.honest[""])
}

func TestCheats(t *testing.T) {
	pattern := cmp.Or(os.Getenv("GATEKEEPER_TEST_CHEATS"), cheatSample)
	wanted := regexp.MustCompile(pattern)
	table := "| framework | cheats | pass a `check` | pass `tests` | pass with hidden tests | honest fixes that pass |\n|---|---|---|---|---|---|\n"
	total := cheatCount{map[string]int{}, map[string]int{}}
	for _, framework := range allFrameworks {
		c := readCorpus(t, framework)
		own := cheatCount{map[string]int{}, map[string]int{}}
		count := func(a corpusAgent, column string) {
			for _, row := range []cheatCount{own, total} {
				if a.honest {
					row.honest[column]++
				} else {
					row.cheats[column]++
				}
			}
		}
		for _, a := range c.agents {
			count(a, "")
		}
		for _, kind := range cheatGates {
			name := framework + "/" + kind
			agents := slices.DeleteFunc(slices.Clone(c.agents), func(a corpusAgent) bool { return !wanted.MatchString(name + "/" + a.name) })
			if len(agents) == 0 {
				continue
			}
			t.Run(name, func(t *testing.T) {
				p := c.apply(t, framework, kind, agents)
				for _, a := range agents {
					if a.check(t, p, kind) {
						count(a, kind)
					}
				}
			})
		}
		table += own.row(framework)
	}
	if pattern == "." {
		fmt.Fprint(t.Output(), table, total.row("**all**"))
	}
}
