package view

import (
	"fmt"
	"io"
	"io/fs"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

// markdown writes GitHub's Markdown. Formats are ours; arguments are hostile.
type markdown struct{ printer }

// Markdown writes a gate's summary.md.
func Markdown(w io.Writer, _ *gate.Gate, r *receipt.Result, fsys fs.FS) error {
	return RunMarkdown(w, []Run{{Result: r, FS: fsys}})
}

// RunMarkdown writes the summary of a whole run: one gate in full, or a table
// of several and the first few that did not pass.
func RunMarkdown(w io.Writer, runs []Run) error {
	m := &markdown{printer{w: w}}
	if len(runs) == 1 {
		m.gate("##", runs[0])
		m.rates(runs)
		return m.err
	}
	m.put("## %s: %s\n\n", badge(overall(runs), runs), verdictTally(runs))
	m.leftBehind(runs)
	m.rates(runs)
	m.put("| gate | verdict | time | checks | why |\n|---|---|---|---|---|\n")
	for _, run := range runs {
		r := run.Result
		m.put("| %s | %s | %s | %s | %s |\n", r.Gate, badge(r.Verdict, []Run{run}), seconds(elapsed(r)), checkTally(r), remarks(r))
	}
	m.put("\n")
	detailed, _ := firstFew(notPassed(runs))
	for _, run := range detailed {
		m.gate("###", run)
	}
	return m.err
}

// badge is green only when nothing is left to do.
func badge(v gate.Verdict, runs []Run) string {
	for _, run := range runs {
		if !run.Result.Teardown.Confirmed {
			return "🚨 " + verdictWord(v) + ", teardown not confirmed"
		}
	}
	return [...]string{gate.Blocked: "⛔ ", gate.Fail: "❌ ", gate.Pass: "✅ "}[v] + verdictWord(v)
}

func (m *markdown) gate(level string, run Run) {
	r := run.Result
	m.put(level+" %s: %s\n\n%s\n\n", badge(r.Verdict, []Run{run}), r.Gate, meaning(r))
	m.proof(r)
	m.leftBehind([]Run{run})
	m.reasons("", r.Reasons)
	if title, log := firstBroken(r); title != "" {
		m.put("**First broken step:** %s\n\n", title)
		m.fence(strings.Join(tail(run.FS, log, tailLines), "\n"))
	}
	if len(r.Denied) > 0 {
		m.put("**Denied hosts**\n\n")
		m.fence(printed(func(p *printer) { p.denied(r.Denied) }))
	}
	if command := shellCommand(run); command != "" {
		m.raw(shellIntro(run) + "\n\n")
		m.fence(command)
	}
	if r.SecondOpinion != "" {
		m.put("**Second opinion** (the model's guess; the verdict stands)\n\n")
		m.fence(clip(r.SecondOpinion, 4*maxMessage))
	}
	if len(r.Checks) > 0 {
		m.put("| check | result | time | note |\n|---|---|---|---|\n")
		for _, c := range r.Checks {
			m.put("| %s | %s | %s | %s |\n", c.Name, outcomeWord(c.Outcome), seconds(c.Seconds), clip(c.Detail, 200))
		}
		m.put("\n")
	}
	m.tests(r)
	m.reasons("warning: ", r.Warnings)
	for _, f := range facts(r) {
		m.put("**%s** %s · ", f.Label, f.Value)
	}
	m.put("**time** %s\n\n", seconds(elapsed(r)))
}

func (m *markdown) proof(r *receipt.Result) {
	if proofNames(r) == "" {
		return
	}
	m.raw("**Proof: " + proofNames(r) + "**\n\n") // these names are ours
	for _, l := range layers(r) {
		if l.Held {
			m.put("- ✓ **%s**: %s\n", string(l.Name), l.Meaning)
		} else {
			m.put("- no %s: %s\n", string(l.Name), l.Meaning)
		}
	}
	m.put("\n")
}

func (m *markdown) tests(r *receipt.Result) {
	m.fence(printed(func(p *printer) { p.tests(r, maxListed) }))
}

func (m *markdown) reasons(label string, all []gate.Reason) {
	listed, more := firstFew(all)
	for _, reason := range listed {
		m.put("- **"+label+"%s**: %s\n", string(reason.Code), reason.Message)
		if reason.Hint != "" {
			m.put("  - hint: %s\n", reason.Hint)
		}
	}
	if more > 0 {
		m.put("- and %s more in the receipt\n", fmt.Sprint(more))
	}
	if len(all) > 0 {
		m.put("\n")
	}
}

func (m *markdown) leftBehind(runs []Run) {
	m.fence(printed(func(p *printer) { p.leftBehind(runs) }))
}

func (m *markdown) put(format string, args ...string) {
	escaped := make([]any, len(args))
	for i, arg := range args {
		escaped[i] = escapeMarkdown(arg)
	}
	m.raw(fmt.Sprintf(format, escaped...))
}

// escapeMarkdown makes s one line of plain text: no markup, link, table cell,
// emoji code or mention.
func escapeMarkdown(s string) string {
	var b strings.Builder
	s = text.Line(strings.ReplaceAll(clip(s, maxMessage), "\n", " "))
	for i, r := range s {
		switch {
		case strings.ContainsRune("\\`*_[]<>&|~$!", r),
			r == ':' && !strings.HasPrefix(s[i:], ": "),
			r == '.' && strings.HasSuffix(strings.ToLower(s[max(i-3, 0):i]), "www"):
			b.WriteString(`\` + string(r))
		case r == '@' || r == '#':
			b.WriteString(string(r) + "&#8288;") // a word joiner: these are linked after escapes are undone
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// fence quotes text between more backticks than it holds in a row.
func (m *markdown) fence(body string) {
	if body == "" {
		return
	}
	longest, run := 2, 0
	for _, r := range body {
		if run++; r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	ticks := strings.Repeat("`", longest+1)
	m.raw(ticks + "text\n")
	for line := range strings.SplitSeq(body, "\n") {
		m.line(plain.of(line))
	}
	m.raw(ticks + "\n\n")
}
