package audit

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gatekeeper/internal/text"
)

// JSON returns the report in its documented form.
func (r *Report) JSON() (string, error) {
	encoded, err := json.MarshalIndent(r, "", "  ")
	return text.InertJSON(string(encoded)) + "\n", err
}

// Text returns the report for people: what changed if it has a base, and else
// a screen for each gate.
func (r *Report) Text() string {
	var p page
	if r.Base != nil {
		p.comparison(r.Base)
		return p.String()
	}
	unused := slices.Clone(r.Hosts)
	for _, g := range r.Gates {
		p.section("gate", g, r.Hosts)
		unused = slices.DeleteFunc(unused, func(h Section) bool { return slices.Contains(g.setting("host").Values, h.Name) })
	}
	for _, h := range unused {
		p.section("host", h, nil)
	}
	for _, v := range r.Variables {
		p.section("variable", v, nil)
	}
	p.line("files read")
	for _, path := range orNone(r.Reads) {
		p.line("  " + path)
	}
	return p.String()
}

// page collects lines. A gate file under review may be hostile, so each is
// made safe for terminals and CI logs.
type page struct{ strings.Builder }

func (p *page) line(s string) { p.WriteString(text.Inert(text.Line(s)) + "\n") }

// section prints a gate with the settings of its host.
func (p *page) section(kind string, s Section, hosts []Section) {
	var rows []Setting
	for _, setting := range s.Settings {
		rows = append(rows, setting)
		for _, h := range hosts {
			if setting.Name == "host" && slices.Contains(setting.Values, h.Name) {
				for _, inner := range h.Settings {
					inner.Name = "host." + inner.Name
					rows = append(rows, inner)
				}
			}
		}
	}
	rows = slices.DeleteFunc(rows, Setting.unremarkable)
	width := 0
	for _, row := range rows {
		width = max(width, len(row.Name))
	}
	p.line(fmt.Sprintf("%s %q", kind, s.Name))
	for _, row := range rows {
		label := row.Name
		lines := layOut(orNone(row.described()))
		if row.Open && len(row.described()) == 2 && len(lines) == 1 {
			lines[0] = strings.Join(row.described(), " ")
		}
		for _, line := range lines {
			p.line(fmt.Sprintf("  %-*s  %s", width, label, line))
			label = ""
		}
	}
	p.line("")
}

// layOut puts short values on one line, and others each on lines of their own.
func layOut(values []string) []string {
	if joined := strings.Join(values, ", "); len(joined) <= 160 && !strings.Contains(joined, "\n") && strings.Count(joined, ",") < len(values) {
		return []string{joined}
	}
	var lines []string
	for _, value := range values {
		lines = append(lines, strings.Split(strings.TrimRight(value, "\n"), "\n")...)
	}
	return lines
}

func orNone(values []string) []string {
	if len(values) == 0 {
		return []string{"(none)"}
	}
	return values
}

// unremarkable reports whether a setting can be left off the screen. What an
// auditor looks for is shown even when it is empty.
func (s Setting) unremarkable() bool {
	if s.Open || s.block == "network" || s.block == "policy" || s.Name == "env.allow" || s.Name == "model.key_env" {
		return false
	}
	isCheck := func(name, value string) bool { return s.Name == s.block+"."+name && s.Values[0] == value }
	return len(s.Values) == 0 || isCheck("repeat", "1") || isCheck("red_before", "false") ||
		isCheck("ignore_old_failures", "false") || isCheck("commit_patch", "false")
}

// described returns the values, and for an open setting where they come from.
func (s Setting) described() []string {
	if !s.Open {
		return s.Values
	}
	values := s.Values
	if s.origin.Unknown && !s.rule.Itemwise {
		values = nil // only a default that stands in for it
	}
	return append(slices.Clone(values), "(open: "+s.Formula+")")
}

func (p *page) comparison(c *Comparison) {
	widened := 0
	for _, change := range c.Changes {
		label := string(change.Effect)
		if change.Effect == Widened {
			label = strings.ToUpper(label)
			widened++
		}
		head := strings.TrimSpace(fmt.Sprintf("%-8s  %s %s %s", label, change.Kind, strconv.Quote(change.Name), change.Setting))
		if change.Why != "" {
			head += ": " + change.Why
		}
		p.line(head)
		gone, added := without(change.Before, change.After), without(change.After, change.Before)
		if len(gone)+len(added) == 0 { // only the order differs
			gone, added = change.Before, change.After
		}
		p.marked("-", gone)
		p.marked("+", added)
	}
	if len(c.Changes) > 0 {
		p.line("")
	}
	since := fmt.Sprintf("since %s (%.12s)", c.Ref, c.Commit)
	switch widened {
	case 0:
		p.line("nothing widened " + since)
	case 1:
		p.line("1 widening " + since)
	default:
		p.line(fmt.Sprintf("%d widenings %s", widened, since))
	}
}

func (p *page) marked(mark string, values []string) {
	for _, value := range values {
		for line := range strings.SplitSeq(strings.TrimRight(value, "\n"), "\n") {
			p.line("          " + mark + " " + line)
		}
	}
}
