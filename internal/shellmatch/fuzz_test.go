package shellmatch

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/text"
)

// FuzzScript checks that no text hides a banned command or, when quoted, becomes one.
// No script is ever run.
func FuzzScript(f *testing.F) {
	for _, seed := range []string{
		"", "ssh-add", "cat <<E\n$(a)\nE", `env -S 'a b' | xargs -I{} sh -c {}`, `"unclosed`, "${x:-`a`} $'\\x41'",
		`find . -exec sudo -u a {} \;`, "f() { [[ a =~ (b) ]]; } && (( 1 ))", "a\\\r\n\x00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if len(script) > 4<<10 {
			t.Skip("a long script is matched by its words")
		}
		// Bash runs the first line before it reads the second.
		first := "ssh-add -l\n" + script
		hidden := []string{first, "bash -c " + text.ShellQuote(first), "echo " + text.ShellQuote(script) + "; aws sts"}
		for _, command := range hidden {
			if Banned(defaultBans, shellStep(command)) == "" {
				t.Errorf("missed the banned command in %q", command)
			}
		}
		// No real argument holds a NUL.
		if quoted := "echo ssh-add " + text.ShellQuote(script); !strings.Contains(script, "\x00") {
			if got := Banned(defaultBans, shellStep(quoted)); got != "" {
				t.Errorf("found %q in %q, which only prints", got, quoted)
			}
		}
	})
}

// FuzzArguments checks that no other member of a step's arguments hides its command.
func FuzzArguments(f *testing.F) {
	for _, seed := range []string{`"a":1`, `"command":"ls"`, `"cmd":["a",1],"command":null`, `"args":["-l","a b"]`, `"args":{},"a":1e999`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, members string) {
		if !json.Valid([]byte("{" + members + "}")) {
			t.Skip("the trace and the broker pass only valid JSON")
		}
		const banned = `"command":["ssh-add","-l"]`
		for _, args := range []string{"{" + members + "," + banned + "}", "{" + banned + "," + members + "}"} {
			if !json.Valid([]byte(args)) {
				continue
			}
			asString, _ := json.Marshal(args)
			for _, step := range []gate.TraceStep{{Args: []byte(args)}, {Args: asString}} {
				if Banned(defaultBans, step) == "" || !slices.Contains(Commands(step), "ssh-add -l") {
					t.Errorf("missed the command in %s", step.Args)
				}
			}
		}
	})
}
