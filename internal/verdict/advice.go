package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gatekeeper/internal/framework"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/record"
	"gatekeeper/internal/text"
)

const (
	missingCommandHint = "a room has only the system's programs and the commit: add the command's package to the host's packages or, on the local host, its name to tools"
	notFoundHint       = "install the command in a setup block, or through the host's packages or tools"
	flakyHint          = "a result that changes from run to run proves nothing: fix the test, then run the gate again"
)

// notStartedHint is for a step that exited with 126 or 127. A missing dir gives 126.
func notStartedHint(c gate.Command, s record.Step) string {
	if c.Dir != "" && s.ExitCode == 126 {
		return fmt.Sprintf("make sure that its dir, %q, is in the commit or is made by an earlier step, and that the command is executable", c.Dir)
	}
	return notFoundHint
}

// stepWarnings points out what steps did that the operator may not expect.
func (j *judge) stepWarnings() {
	for _, room := range j.record.Rooms {
		for _, s := range room.Steps {
			mustSucceed := s.Kind == gate.KindSetup || s.Kind == gate.KindAgent || s.Kind == gate.KindCheck
			if s.Finished && s.Unrouted && s.ExitCode != 0 && mustSucceed {
				j.warn(gate.Reasonf(gate.DirectDial, "%s tried to reach an address directly, and a room has no route out", j.describe(s)).
					WithHint("name the host in network.%s, and have the tool use $HTTPS_PROXY", s.Kind))
			}
		}
	}
	forbidden := glob.New(j.gate.Policy.ForbiddenPaths)
	for _, s := range j.recorded(plan.Proof).Steps {
		if paths := keep(s.Changed, forbidden.Match); len(paths) > 0 {
			j.warn(gate.Reasonf(gate.CheckoutChanged, "%s changed %s in the proof room, which forbidden_paths protects", j.describe(s), text.Some(paths)).
				WithHint("the later steps saw the changed file; a tests block pins the files that it relies on"))
		}
	}
}

// exitCodeOnly warns of a PASS that two lines in the change could have earned.
func exitCodeOnly(g *gate.Gate) gate.Reason {
	c := g.Checks[max(0, slices.IndexFunc(g.Checks, func(c gate.Check) bool { return c.RedBefore }))]
	names := framework.Names()
	guess, others := "NAME", ", where NAME is one of "+strings.Join(names, ", ")
	words := strings.FieldsFunc(c.Run, func(r rune) bool { return r < 'a' || r > 'z' })
	if i := slices.IndexFunc(names, func(name string) bool { return slices.Contains(words, name) }); i >= 0 {
		guess, others = names[i], ""
	}
	return gate.Reasonf(gate.ExitCodeOnly, "this PASS rests on exit codes alone, which the change's own code can fake").
		WithHint(`to judge each test, write tests %q { framework = %q } in place of check %[1]q, and keep its attributes%[3]s`, c.Name, guess, others)
}

// resultsHint says what to write so that a tests block gets results.
func resultsHint(c gate.Check) string {
	f, ok := framework.For(c.Tests.Framework)
	if !ok {
		return fmt.Sprintf("run must write a JUnit report to %s, a path from where commands start", c.JUnit)
	}
	usual := f.Usual()
	return fmt.Sprintf(`%s; try run = %q, or use framework = "junit" with junit and paths`,
		strings.TrimSuffix(cmp.Or(usual.Help, "run must start "+c.Tests.Framework), "."), usual.Run)
}

// describe names a step in a message.
func (j *judge) describe(s record.Step) string {
	switch s.Kind {
	case gate.KindAgent:
		return "the agent"
	case gate.KindSetup:
		return fmt.Sprintf("setup %q", s.Name)
	}
	if i := slices.IndexFunc(j.gate.Checks, func(c gate.Check) bool { return c.Name == s.Name }); i >= 0 {
		return block(j.gate.Checks[i])
	}
	return s.Name
}

// block names a check as the gate file does.
func block(c gate.Check) string {
	if c.Tests != nil {
		return fmt.Sprintf("tests %q", c.Name)
	}
	return fmt.Sprintf("check %q", c.Name)
}

// about makes a reason that names a check and points at the log of one of its runs.
func about(c gate.Check, s record.Step, code gate.Code, what, hint string) *gate.Reason {
	return &gate.Reason{Code: code, Message: block(c) + " " + what, Hint: hint, Log: s.Log}
}

// keep returns the items that are wanted, in a new list.
func keep[T any](items []T, wanted func(T) bool) (kept []T) {
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
