package view

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// This file holds the words that every view uses for the same fact.

func verdictWord(v gate.Verdict) string { return strings.ToUpper(v.String()) }

func verdictSpan(v gate.Verdict) span {
	return (bold + ";" + [...]style{gate.Blocked: yellow, gate.Fail: red, gate.Pass: green}[v]).of(verdictWord(v))
}

// meaning says what a verdict means to someone who has read no docs.
func meaning(r *receipt.Result) string {
	switch {
	case r.ReplayOf != "":
		return "This is a replay of the checks of run " + r.ReplayOf + ". No rule was judged."
	case r.Verdict == gate.Blocked:
		return "gatekeeper could not tell whether the change works."
	case r.Verdict == gate.Fail && r.Patch == nil && r.Trace == nil:
		return "The gate did not hold on a clean machine."
	case r.Verdict == gate.Fail:
		return "The change did not get through the gate."
	case r.Patch == nil:
		return "The commit passed its checks in a clean clone."
	}
	return "The patch alone, on a clean clone, passed the checks and broke no rule."
}

// why is the first reason, in one line.
func why(r *receipt.Result) string {
	if len(r.Reasons) == 0 {
		return ""
	}
	first, _, _ := strings.Cut(r.Reasons[0].Message, "\n")
	first = clip(first, 100)
	if more := len(r.Reasons) - 1; more > 0 {
		first += fmt.Sprintf(" (and %d more)", more)
	}
	return first
}

// remarks is what a table of gates says of one: why it did not pass or how
// strong its pass is, which tests changed, and how many files were left out.
func remarks(r *receipt.Result) string {
	parts := []string{why(r)}
	if proof := proofNames(r); proof != "" {
		parts = append(parts, "proof: "+proof)
	}
	parts = append(parts, changeTally(r), attemptRemark(r))
	if r.Inputs.Excluded > 0 {
		parts = append(parts, count(r.Inputs.Excluded, "file")+" left out by source.exclude")
	}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "; ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func seconds(s float64) string {
	switch {
	case s < 0.995:
		return fmt.Sprintf("%.2fs", max(s, 0))
	case s < 59.95:
		return fmt.Sprintf("%.1fs", s)
	}
	return time.Duration(s * float64(time.Second)).Round(time.Second).String()
}

// elapsed is how long a gate took, in seconds: zero if it never ended.
func elapsed(r *receipt.Result) float64 { return max(r.Ended.Sub(r.Started).Seconds(), 0) }

func stamp(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.UTC().Format(time.RFC3339)
}

func shortSHA(sha string) string { return sha[:min(len(sha), 12)] }

func stepName(s *receipt.Step) string {
	name := string(s.Kind)
	if s.Kind == gate.KindRed {
		name = "red check"
	}
	if s.Kind != gate.KindAgent {
		name += " " + s.Name
	}
	switch s.Kind {
	case gate.KindBefore:
		name = "tests " + s.Name + " before the change"
	case gate.KindCache:
		name = "setup " + s.Name + " in the cache room"
	case gate.KindMerged:
		name = "tests " + s.Name + " as merged"
	case gate.KindAgain:
		name = "tests " + s.Name + " again"
	case gate.KindCanary:
		name = "tests " + s.Name + " with a canary"
	default:
	}
	if s.Attempt > 1 {
		name += fmt.Sprintf(" #%d", s.Attempt)
	}
	return name
}

// stepEnd says how a step ended, and whether that is how it should.
func stepEnd(s *receipt.Step) (how string, good bool) {
	switch {
	case s.PassedLimit != "":
		return "exceeded limits." + string(s.PassedLimit), false
	case s.TimedOut:
		return "timed out", false
	case s.ExitCode < 0:
		return "stopped", false
	case s.Stopped:
		return "stopped by gatekeeper", false
	case s.Cached:
		return fmt.Sprintf("from the cache of commit %.12s", s.CacheCommit), true
	case s.Kind == gate.KindCache && s.ExitCode != 0:
		return fmt.Sprintf("exit %d, so the cache is not used", s.ExitCode), true
	case s.Kind == gate.KindBefore:
		return fmt.Sprintf("exit %d, kept for comparison", s.ExitCode), true
	case s.Kind == gate.KindAgain:
		return fmt.Sprintf("exit %d, to prepare the canary", s.ExitCode), true
	case s.Kind == gate.KindCanary && s.ExitCode == 0:
		return "exit 0", true // the report decides, and a reason names the log if it is wrong
	case s.Kind == gate.KindCanary:
		return fmt.Sprintf("exit %d, failing on purpose", s.ExitCode), true
	case s.Kind == gate.KindRed && s.ExitCode == 0:
		return "passed without the change", false
	case s.Kind == gate.KindRed && s.ExitCode != 126 && s.ExitCode != 127:
		return fmt.Sprintf("exit %d, red as it should be", s.ExitCode), true
	case s.ExitCode == 0:
		return "ok", true
	}
	return fmt.Sprintf("exit %d", s.ExitCode), false
}

// judgedEnds returns a stepEnd that also knows how the run was judged. A step
// that a reason blames is not good, and an expected failure explains an exit code.
func judgedEnds(r *receipt.Result) func(*receipt.Step) (how string, good, blamed bool) {
	blamedLogs := map[string]bool{}
	for _, reason := range r.Reasons {
		blamedLogs[reason.Log] = reason.Log != ""
	}
	held := map[string]bool{}
	for _, c := range r.Checks {
		held[c.Name] = c.Tests != nil && c.Outcome == receipt.CheckPassed
	}
	return func(s *receipt.Step) (string, bool, bool) {
		how, good := stepEnd(s)
		switch {
		case blamedLogs[s.Log] && good:
			return fmt.Sprintf("exit %d", s.ExitCode), false, true
		case !good && !blamedLogs[s.Log] && held[s.Name] && (s.Kind == gate.KindCheck || s.Kind == gate.KindMerged):
			return how + ", from expected failures", true, false
		}
		return how, good, blamedLogs[s.Log]
	}
}

func mark(good bool) span {
	if good {
		return green.of("✓")
	}
	return red.of("✗")
}

// firstBroken names the first step that went wrong, and its log. A reason may
// also point to a log that is no step's, such as the host's.
func firstBroken(r *receipt.Result) (title, log string) {
	if r.Verdict == gate.Pass {
		return "", ""
	}
	end := judgedEnds(r)
	// When a canary went missing, its run explains more than an earlier exit code.
	tampered := slices.IndexFunc(r.Reasons, func(reason gate.Reason) bool { return reason.Code == gate.TestsTampered && reason.Log != "" }) == 0
	for i := range r.Steps {
		s := &r.Steps[i]
		how, good, blamed := end(s)
		if blamed || !good && !tampered && s.Kind != gate.KindRed {
			return fmt.Sprintf("%s, in the %s room (%s)", stepName(s), s.Room, how), s.Log
		}
	}
	for _, reason := range r.Reasons {
		if reason.Log != "" {
			return "preparing the gate", reason.Log
		}
	}
	return "", ""
}

func outcomeWord(o receipt.Outcome) string { return strings.ReplaceAll(string(o), "_", " ") }

// checkTally counts the checks by outcome: "2 passed, 1 failed".
func checkTally(r *receipt.Result) string {
	counts := map[receipt.Outcome]int{}
	for _, c := range r.Checks {
		counts[c.Outcome]++
	}
	var parts []string
	for _, o := range []receipt.Outcome{receipt.CheckPassed, receipt.CheckFailed, receipt.CheckFlaky, receipt.CheckSkipped, receipt.CheckNotRun} {
		if counts[o] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[o], outcomeWord(o)))
		}
	}
	return strings.Join(parts, ", ")
}

// verdictTally counts the gates by verdict: "3 gates: 2 PASS, 1 FAIL".
func verdictTally(runs []Run) string {
	counts := map[gate.Verdict]int{}
	for _, run := range runs {
		counts[run.Result.Verdict]++
	}
	var parts []string
	for _, v := range []gate.Verdict{gate.Pass, gate.Fail, gate.Blocked} {
		if counts[v] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[v], verdictWord(v)))
		}
	}
	return count(len(runs), "gate") + ": " + cmp.Or(strings.Join(parts, ", "), "none ran")
}

// overall is the verdict of a whole run.
func overall(runs []Run) gate.Verdict {
	has := func(v gate.Verdict) bool {
		return slices.ContainsFunc(runs, func(run Run) bool { return run.Result.Verdict == v })
	}
	switch {
	case has(gate.Fail):
		return gate.Fail
	case has(gate.Blocked) || len(runs) == 0:
		return gate.Blocked
	}
	return gate.Pass
}

// fact is a labelled line about a run.
type fact struct{ Label, Value string }

// facts are the few lines that every report opens with.
func facts(r *receipt.Result) []fact {
	all := []fact{{"commit", shortSHA(r.Inputs.SHA)}, {"host", hostWords(r.Host)}, {"checks", checkTally(r)}}
	if r.Inputs.Excluded > 0 {
		all = append(all, fact{"left out", count(r.Inputs.Excluded, "file") + ", by source.exclude"})
	}
	if r.Patch != nil {
		all = append(all, fact{"patch", patchWords(r.Patch)})
	}
	if r.Trace != nil {
		agent := count(r.Trace.Steps, "step")
		if r.Trace.Tokens > 0 {
			agent += ", " + count(r.Trace.Tokens, "token")
		}
		if r.Agent != nil {
			agent += fmt.Sprintf(" (%s %s)", r.Agent.Preset, r.Agent.Version)
		}
		all = append(all, fact{"agent", agent})
	}
	all = append(all, fact{"attempt", attemptWords(r)}, fact{"resumed", resumedWords(r)})
	all = append(all, fact{"cost", costWords(r.Cost)}, fact{"artifacts", artifactWords(r)}, fact{"teardown", teardownWord(r)})
	return slices.DeleteFunc(all, func(f fact) bool { return f.Value == "" })
}

func hostWords(h receipt.HostFacts) string {
	words := strings.Join(strings.Fields(strings.Join([]string{h.Provider, h.Type, h.Location, h.Image}, " ")), " ")
	if h.Isolation != "" {
		words += " (" + string(h.Isolation) + ")"
	}
	return words
}

func patchWords(p *gate.PatchSummary) string {
	switch {
	case p.Withheld:
		return "withheld, because it holds a secret"
	case len(p.Paths) == 0:
		return "empty"
	}
	return fmt.Sprintf("%s, +%d -%d", count(len(p.Paths), "file"), p.LinesAdded, p.LinesDeleted)
}

func teardownWord(r *receipt.Result) string {
	if r.Teardown.Confirmed {
		return "confirmed"
	}
	return "NOT CONFIRMED"
}

// leftovers lists what may remain of a run, each with its cure.
func leftovers(r *receipt.Result) []receipt.Left {
	if !r.Teardown.Confirmed && len(r.Teardown.Left) == 0 {
		return []receipt.Left{{What: "whatever run " + r.Run + " made, unless that has been destroyed since", Remove: "gatekeeper destroy " + r.Run}}
	}
	return r.Teardown.Left
}

func leftName(l receipt.Left) string {
	if l.ID == "" {
		return l.What
	}
	return l.What + " (id " + l.ID + ")"
}

func destination(c gate.Connection) string {
	if c.Port == 0 {
		return c.Host
	}
	return net.JoinHostPort(c.Host, strconv.Itoa(c.Port))
}

// denial says why a connection was refused.
func denial(c gate.Connection) string {
	if c.Direct {
		return fmt.Sprintf("a tool looked this name up itself and did not use the proxy, or network.%s lists no hosts", c.Phase)
	}
	return cmp.Or(c.Why, fmt.Sprintf("it is not in network.%s", c.Phase))
}

// maxListed is how many items of one kind a summary lists.
const maxListed = 10

// firstFew returns the items to list, and how many are left out.
func firstFew[T any](items []T) ([]T, int) { return first(items, maxListed) }

func first[T any](items []T, limit int) ([]T, int) {
	n := min(len(items), limit)
	return items[:n], len(items) - n
}
