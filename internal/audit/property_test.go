package audit_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gatekeeper/internal/audit"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/hclconfig"
	"gatekeeper/internal/policy"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/shellmatch"
)

// list is an attribute, the items that it is made of, and a probe of what a
// gate then admits, by the matcher that a run uses.
type list struct {
	block  string // with %s for the list
	items  string
	probes string
	admits func(g *gate.Gate, probe string) bool
}

// A list of globs starts with "z", since one that only takes back does not load.
func lists() []list {
	const globs = "a,a/,a/b,a/*,a/**,*,**,*.go,b,b/*.go,**/b,!a,!a/b,!*.go,!b/"
	const paths = "a,b,c,x.go,a/b,a/c,a/x.go,a/b/c,a/b/x.go,b/a,b/x.go,c/a/b,c/b,c/b/x.go"
	return []list{
		{"network { check = %s }", "*,*:22,*.example,*.a.example,a.example,a.example:443,b.a.example,b.example:22,example",
			"a.example:80,a.example:443,a.example:22,b.a.example:80,c.a.example:443,b.example:22,b.example:80,example:80,other.test:443,other.test:22",
			func(g *gate.Gate, probe string) bool {
				host, text, _ := strings.Cut(probe, ":")
				port, _ := strconv.Atoi(text)
				return slices.ContainsFunc(g.Network.Check, func(entry string) bool {
					p, _ := gate.ParseHostPattern(entry)
					return p.Admits(host, port)
				})
			}},
		{"env { allow = %s }", "A,B,a,AB", "A,B,a,AB", func(g *gate.Gate, name string) bool { return slices.Contains(g.Env.Allow, name) }},
		{"setup \"s\" {;run = \"x\";secrets = %s;}", "A,B,C", "A,B,C", func(g *gate.Gate, name string) bool { return slices.Contains(g.Secrets(), name) }},
		{`policy { allowed_paths = concat(["z"], %s) }`, globs, paths, passesRules},
		{`policy { forbidden_paths = concat(["z"], %s) }`, globs, paths, passesRules},
		{`policy { identity_files = concat(["z"], %s) }`, globs, paths, passesRules},
		{`source { exclude = concat(["z"], %s) }`, globs, paths, func(g *gate.Gate, path string) bool { return !glob.New(g.Source.Exclude).Match(path) }},
		{"policy { banned_commands = %s }", "aws,aws sts,aws s3,aws sts get,aws --x,git push,git", "aws,aws sts,aws sts get,aws s3,aws --x sts,git push,git log",
			func(g *gate.Gate, command string) bool {
				args, _ := json.Marshal(map[string]string{"command": command})
				return shellmatch.Banned(g.Policy.BannedCommands, gate.TraceStep{Tool: "shell", Args: args}) == ""
			}},
	}
}

func passesRules(g *gate.Gate, path string) bool {
	f := &gate.Facts{Patch: gate.PatchFacts{PatchSummary: gate.PatchSummary{Paths: []string{path}}, Written: []string{path}}}
	return !slices.ContainsFunc(policy.Rules(g, f), func(r receipt.Rule) bool { return !r.Passed })
}

// TestNotWiderAdmitsNothingNew edits lists at random. Where both have the same
// variable in them, the promise must hold for another value of it as well.
func TestNotWiderAdmitsNothingNew(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	dir := t.TempDir()
	for _, l := range lists() {
		items, accepted := strings.Split(l.items, ","), 0
		item := func() string { return items[r.IntN(len(items))] }
		for range 150 {
			var before []string
			for range r.IntN(4) {
				before = append(before, strconv.Quote(item()))
			}
			if r.IntN(4) == 0 {
				before = append(before, "var.v")
			}
			after := append(slices.Clone(before), strconv.Quote(item()))
			r.Shuffle(len(after), func(i, j int) { after[i], after[j] = after[j], after[i] })
			after = after[r.IntN(min(3, len(after)+1)):]
			variable := fmt.Sprintf(`variable "v" { default = %q }|`, item())
			was := file(variable + fmt.Sprintf(l.block, "["+strings.Join(before, ", ")+"]"))
			is := file(variable + fmt.Sprintf(l.block, "["+strings.Join(after, ", ")+"]"))
			if worst(audit.Changes(report(t, dir, was), report(t, dir, is))) == audit.Widened {
				continue
			}
			accepted++
			settings := []hclconfig.Options{{}}
			if slices.Contains(after, "var.v") {
				settings = append(settings, hclconfig.Options{Vars: []string{"v=" + item()}})
			}
			for _, opts := range settings {
				old, edited := load(t, dir, was, opts).Gates[0], load(t, dir, is, opts).Gates[0]
				for probe := range strings.SplitSeq(l.probes, ",") {
					if l.admits(edited, probe) && !l.admits(old, probe) {
						t.Fatalf("not judged wider, but admits %s with %v:\n%s\n%s", probe, opts.Vars, was, is)
					}
				}
			}
		}
		if accepted < 20 {
			t.Errorf("%s: only %d edits were not wider", l.block, accepted)
		}
		t.Logf("%s: %d of 150 were not wider", l.block, accepted)
	}
}
