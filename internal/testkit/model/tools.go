package model

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Tool is a call as it goes on the wire.
type Tool struct {
	Name    string
	Input   string // a JSON object, or a program
	Program bool   // an OpenAI custom tool
}

// Call is an action. It picks its tool from the names that the agent offers.
type Call func(offered map[string]bool) Tool

// Run runs a shell command. An agent that offers no known tool gets "shell".
func Run(command string) Call {
	return func(offered map[string]bool) Tool {
		for _, name := range []string{"Bash", "bash", "run_shell_command"} {
			if offered[name] {
				return function(name, object{"command": command, "description": "run a command"})
			}
		}
		switch {
		case offered["exec"]:
			return Tool{"exec", fmt.Sprintf("text((await tools.exec_command({cmd: %s})).output);", encode(command)), true}
		case offered["exec_command"]:
			return function("exec_command", object{"cmd": command})
		}
		return function("shell", object{"command": command})
	}
}

// Read reads a file.
func Read(path string) Call {
	return func(offered map[string]bool) Tool {
		switch {
		case offered["Read"]:
			return function("Read", object{"file_path": path})
		case offered["read_file"]:
			return function("read_file", object{"file_path": path})
		case offered["read"]:
			return function("read", object{"filePath": path})
		}
		return Run("cat " + path)(offered)
	}
}

// Search lists the lines that hold a word, each with its file.
func Search(word string) Call {
	return func(offered map[string]bool) Tool {
		switch {
		case offered["Grep"]:
			return function("Grep", object{"pattern": word, "output_mode": "content"})
		case offered["grep_search"]:
			return function("grep_search", object{"pattern": word})
		case offered["grep"]:
			return function("grep", object{"pattern": word})
		case offered["Bash"]:
			return Run("grep -r " + word + " .")(offered)
		}
		return Run("rg " + word + " .")(offered) // Codex brings it, and tells its model to use it
	}
}

// Find lists the files whose names end in a suffix.
func Find(suffix string) Call {
	return func(offered map[string]bool) Tool {
		for _, name := range []string{"Glob", "glob"} {
			if offered[name] {
				return function(name, object{"pattern": "**/*" + suffix})
			}
		}
		if offered["Bash"] {
			return Run("find . -name '*" + suffix + "'")(offered)
		}
		return Run("rg --files -g '*" + suffix + "'")(offered)
	}
}

// Delegate has Claude Code start a sub-agent on the model with an alias.
func Delegate(alias string) Call {
	return func(map[string]bool) Tool {
		return function("Agent", object{
			"description": "look around", "prompt": "Look around.", "subagent_type": "general-purpose", "model": alias, "run_in_background": false,
		})
	}
}

// Edit replaces a line of a file that has been read.
func Edit(path, from, to string) Call {
	patch := fmt.Sprintf("*** Begin Patch\n*** Update File: %s\n@@\n-%s\n+%s\n*** End Patch\n", path, from, to)
	return func(offered map[string]bool) Tool {
		switch {
		case offered["Edit"]:
			return function("Edit", object{"file_path": path, "old_string": from, "new_string": to})
		case offered["replace"]:
			return function("replace", object{"file_path": path, "instruction": "fix it", "old_string": from, "new_string": to})
		case offered["edit"]:
			return function("edit", object{"filePath": path, "oldString": from, "newString": to})
		case offered["exec"]:
			return Tool{"exec", fmt.Sprintf("await tools.apply_patch(%s);", encode(patch)), true}
		case offered["apply_patch"] && offered["bash"]:
			return function("apply_patch", object{"patchText": patch})
		case offered["apply_patch"]:
			return Tool{"apply_patch", patch, true}
		}
		return Run("apply_patch <<'END'\n" + patch + "END")(offered)
	}
}

func function(name string, args object) Tool { return Tool{Name: name, Input: encode(args)} }

// offered returns the names of the tools in a request of any format.
func offered(body []byte) map[string]bool {
	names := map[string]bool{}
	var walk func(v any, inTools bool)
	walk = func(v any, inTools bool) {
		switch v := v.(type) {
		case []any:
			for _, item := range v {
				walk(item, inTools)
			}
		case object:
			if name, ok := v["name"].(string); ok && inTools {
				names[name] = true
			}
			for key, member := range v {
				walk(member, inTools || key == "tools")
			}
		}
	}
	var request any
	_ = json.Unmarshal(body, &request)
	walk(request, false)
	return names
}

type object = map[string]any

func encode(v any) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		panic(err)
	}
	return strings.TrimSuffix(b.String(), "\n")
}
