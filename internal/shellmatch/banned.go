// Package shellmatch finds banned commands in the steps of a trace. It reads
// them as Bash would, and falls back to their words where it cannot.
package shellmatch

import (
	"bytes"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/text"
)

// Banned returns an entry of banned_commands that the step runs, or "".
func Banned(entries []string, step gate.TraceStep) (entry string) {
	var bans []ban
	for _, entry := range entries {
		if fields := strings.Fields(entry); len(fields) > 0 {
			bans = append(bans, ban{entry, path.Base(fields[0]), fields[1:]})
		}
	}
	if len(bans) == 0 {
		return ""
	}
	s := search{bans: bans, budget: workBudget}
	for _, c := range commandsOf(step) {
		switch {
		case c.argv != nil:
			s.list(c.argv)
		case c.otherType:
			s.words(c.text)
		default:
			s.script(c.text)
		}
	}
	s.words(step.Text)
	return s.found
}

// Commands returns the commands that the step ran. One given as a list is
// written as a shell would take it.
func Commands(step gate.TraceStep) []string {
	var texts []string
	for _, c := range commandsOf(step) {
		texts = append(texts, c.text)
	}
	return texts
}

// ban is an entry of banned_commands.
type ban struct {
	entry   string
	program string
	args    []string
}

// takes reports whether args hold the ban's own: its options anywhere, and its
// other words in order. Which options take a value is not known here, so any
// word may stand between them.
func (b ban) takes(args []string) bool {
	next := 0
	for _, want := range b.args {
		if strings.HasPrefix(want, "-") {
			if !slices.ContainsFunc(args, func(arg string) bool { return extends(arg, want) }) {
				return false
			}
			continue
		}
		// Only a subcommand may be longer: "dump-keychain", but not the
		// "sts-logs" of "aws s3 ls sts-logs".
		subcommand := true
		for ; next < len(args) && args[next] != want && (!subcommand || !extends(args[next], want)); next++ {
			if !strings.HasPrefix(args[next], "-") && (next == 0 || !strings.HasPrefix(args[next-1], "-")) {
				subcommand = false
			}
		}
		if next++; next > len(args) {
			return false
		}
	}
	return true
}

// extends reports whether word is stem, or stem-more, or stem=value.
func extends(word, stem string) bool {
	rest, ok := strings.CutPrefix(word, stem)
	return ok && (rest == "" || rest[0] == '-' || rest[0] == '=')
}

// command is the value of a step's args.command or args.cmd.
type command struct {
	text      string
	argv      []string // when it is a list
	otherType bool     // neither a string nor a list: text is its JSON
}

// commandsOf reads every member, since a repeated key must not hide a command.
func commandsOf(step gate.TraceStep) []command {
	args := []byte(step.Args)
	var inner string
	if json.Unmarshal(args, &inner) == nil { // arguments as OpenAI sends them
		args = []byte(inner)
	}
	dec := json.NewDecoder(bytes.NewReader(args))
	if open, _ := dec.Token(); open != json.Delim('{') {
		return nil
	}
	var commands []command
	var operands []string
	for dec.More() {
		var value json.RawMessage
		key, err := dec.Token()
		if err != nil || dec.Decode(&value) != nil {
			break
		}
		if (key == "command" || key == "cmd") && string(value) != "null" {
			commands = append(commands, readCommand(value))
		} else if key == "args" {
			if list := readCommand(value); len(list.argv) > 0 {
				operands = append(operands, list.text)
			}
		}
	}
	for i, c := range commands { // {"command": "aws", "args": ["sts"]}
		if c.argv == nil {
			commands[i].text = strings.Join(append([]string{c.text}, operands...), " ")
		}
	}
	return commands
}

func readCommand(value json.RawMessage) command {
	var c command
	if json.Unmarshal(value, &c.text) == nil {
		return c
	}
	if len(value) > maxScript || json.Unmarshal(value, &c.argv) != nil {
		return command{text: string(value), otherType: true}
	}
	quoted := make([]string, len(c.argv))
	for i, arg := range c.argv {
		quoted[i] = arg
		if arg == "" || strings.ContainsAny(arg, " \t\r\n'\"\\$`|&;<>()*?[]{}#~!") {
			quoted[i] = text.ShellQuote(arg)
		}
	}
	c.text = strings.Join(quoted, " ")
	return c
}
