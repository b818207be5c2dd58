// Package policy holds the rules on a patch and a trace, as pure functions.
package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

// Rules returns the result of each built-in rule that applies to the gate.
func Rules(g *gate.Gate, f *gate.Facts) []receipt.Rule {
	if g.Cold() {
		return nil
	}
	var rules []receipt.Rule
	add := func(applies bool, name string, code gate.Code, judge func(*gate.Gate, *gate.Facts) (message, hint string)) {
		if applies {
			message, hint := judge(g, f)
			rules = append(rules, receipt.Rule{Name: name, Code: code, Passed: message == "", Message: message, Hint: hint})
		}
	}
	p, agent := g.Policy, g.Agent != nil
	add(p.AllowedPaths != nil, "allowed_paths", gate.PathNotAllowed, allowedPaths)
	add(true, "forbidden_paths", gate.PathForbidden, forbiddenPaths)
	add(p.RequireChange, "require_change", gate.NoChange, requireChange)
	add(agent && (p.RequireTrace || f.Trace.TooLarge), "require_trace", gate.NoTrace, requireTrace)
	add(true, "identity_files", gate.IdentityFile, identityFiles)
	add(agent, "banned_commands", gate.BannedCommand, bannedCommands)
	add(agent && !p.AllowServers, "allow_servers", gate.ServerLeft, serversLeft)
	add(!p.AllowSandboxPaths, "allow_sandbox_paths", gate.SandboxPath, sandboxPaths)
	return rules
}

// Asserts returns the result of each assertion. One that cannot be evaluated
// fails.
func Asserts(g *gate.Gate, f *gate.Facts) []receipt.Rule {
	var rules []receipt.Rule
	for _, a := range g.Asserts {
		rule := receipt.Rule{Name: "assert." + a.Name, Code: gate.AssertFailed}
		if a.Eval == nil {
			rule.Message = fmt.Sprintf("assert %q has no condition to evaluate", a.Name)
		} else if ok, message, err := a.Eval(f); err != nil {
			rule.Message = fmt.Sprintf("assert %q cannot be evaluated: %v", a.Name, err)
			rule.Hint = "fix its condition; try() and can() guard a value that may be absent"
		} else if rule.Passed = ok; !ok {
			if message == "" {
				message = a.Condition
			}
			rule.Message = fmt.Sprintf("assert %q failed: %s", a.Name, message)
		}
		rules = append(rules, rule)
	}
	return rules
}

func allowedPaths(g *gate.Gate, f *gate.Facts) (message, hint string) {
	allowed := glob.Rooted(g.Policy.AllowedPaths)
	outside := filter(f.Patch.Paths, func(path string) bool { return !allowed.Admits(path) })
	if len(outside) == 0 {
		return "", ""
	}
	return fmt.Sprintf("the patch touches %s, outside allowed_paths", text.Some(outside)),
		"if the change belongs there, add the path to policy.allowed_paths, whose patterns start at the repository's root"
}

func forbiddenPaths(g *gate.Gate, f *gate.Facts) (message, hint string) {
	forbidden := glob.New(g.Policy.ForbiddenPaths)
	protected := make(map[string]bool, len(f.Protected))
	for _, path := range f.Protected {
		protected[path] = true
	}
	var messages []string
	if paths := filter(f.Patch.Paths, func(path string) bool { return !protected[path] && forbidden.Match(path) }); len(paths) > 0 {
		messages = append(messages, fmt.Sprintf("the patch touches %s, in forbidden_paths", text.Some(paths)))
		hint = "leave those files out of the change, or narrow policy.forbidden_paths"
	}
	if paths := filter(f.Patch.Paths, func(path string) bool { return protected[path] }); len(paths) > 0 {
		messages = append(messages, fmt.Sprintf("the patch touches %s, which the gate itself is made of", text.Some(paths)))
		hint = "a change may not edit the gate that judges it: commit that edit on its own"
	}
	return strings.Join(messages, "; "), hint
}

func requireChange(g *gate.Gate, f *gate.Facts) (message, hint string) {
	switch {
	case len(f.Patch.Paths) > 0:
		return "", ""
	case g.Agent == nil:
		return "the patch changes nothing", "check that source.sha is the commit before the change"
	}
	return "the agent changed nothing",
		"new files that git or ignore_paths ignores do not count; if no change is a right answer, set policy.require_change = false"
}

func requireTrace(g *gate.Gate, f *gate.Facts) (message, hint string) {
	const form = `write one step a line to $TRACE_PATH, such as {"tool":"shell","args":{"command":"ls"}}`
	switch {
	case f.Trace.TooLarge:
		return f.Trace.Problem, "leave file contents and command output out of the trace"
	case f.Trace.Problem != "":
		return f.Trace.Problem, form
	case !f.Trace.Present && g.Model != nil:
		return "the agent left no trace: no call of its own reached the model", "see its log, and any warning of a request that was not sent"
	case !f.Trace.Present:
		return "the agent left no trace", form + "; or add a model block, or set policy.require_trace = false"
	}
	return "", ""
}

func identityFiles(g *gate.Gate, f *gate.Facts) (message, hint string) {
	paths := filter(f.Patch.Written, glob.New(g.Policy.IdentityFiles).Match)
	if len(paths) == 0 {
		return "", ""
	}
	return fmt.Sprintf("the patch adds or changes %s, named like a credential", text.Some(paths)),
		`if it is only a fixture, set policy.identity_files and take it back there with "!path"`
}

func bannedCommands(_ *gate.Gate, f *gate.Facts) (message, hint string) {
	if len(f.Trace.Banned) == 0 {
		return "", ""
	}
	return f.Trace.Banned[0], BannedHint
}

// BannedHint is the advice that goes with banned_command.
const BannedHint = "the step is in " + receipt.FileTrace + "; if the task needs this command, set policy.banned_commands without it"

func serversLeft(_ *gate.Gate, f *gate.Facts) (message, hint string) {
	if len(f.Listeners) == 0 {
		return "", ""
	}
	ports := make([]string, len(f.Listeners))
	for i, port := range f.Listeners {
		ports[i] = "port " + strconv.Itoa(port)
	}
	return "the agent left a process listening on " + text.List(ports),
		"start a server that the checks need in a setup block, or set policy.allow_servers = true"
}

func filter(items []string, keep func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return !keep(item) })
}
