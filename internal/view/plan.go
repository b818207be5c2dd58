package view

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/provider/catalog"
)

// Plans shows what apply would do. With files it lists each file to be sent.
func Plans(w io.Writer, plans []plan.Preview, files bool) {
	p := &printer{w: w}
	for _, plan := range plans {
		p.plan(plan, files)
		p.raw("\n")
	}
	if total, currency := mostCost(plans); total > 0 && len(plans) > 1 {
		p.line(plain.f("All hosts together cost at most %.4f %s.", total, currency))
	}
	p.line(plain.of("Nothing was created."))
}

func (p *printer) plan(plan plan.Preview, files bool) {
	g := plan.Gate
	row := func(label, value string) { p.block(plain.f("  %-9s ", label), plain, value) }
	p.line(plain.f("gate %s", g.Name))
	if plan.SHA != "" {
		row("commit", fmt.Sprintf("%s (%s): %s, starting in %s", plan.SHA, g.Source.SHA, count(len(plan.Files), "file"), plan.Dir))
	}
	if rev := g.Config.Revision; rev.Commit != "" {
		row("gate file", fmt.Sprintf("from commit %s (%s)", rev.Commit, rev.Ref))
	}
	if g.Source.History != 0 {
		row("history", fmt.Sprintf("ancestors, with their tags: %s", g.Source.History))
	}
	if g.Source.CommitPatch && !g.Cold() {
		row("HEAD", "in the proof room, a commit that holds the patch")
	}
	if plan.Patch != nil {
		row("patch", fmt.Sprintf("%s: %d paths, +%d -%d", cmp.Or(g.Patch.File, g.Patch.Ref), len(plan.Patch.Paths), plan.Patch.LinesAdded, plan.Patch.LinesDeleted))
	}
	about := slices.DeleteFunc([]string{string(catalog.Of(g.Host).Isolation), plan.Host.Address, plan.Host.Type, plan.Host.Location, g.Host.Image}, func(s string) bool { return s == "" })
	if g.Host.Shared {
		about = append(about, "shared")
	}
	row("host", fmt.Sprintf("%s (%s), for at most %s", g.Host.Ref(), strings.Join(about, ", "), g.Host.MaxLifetime))
	if settings := catalog.Of(g.Host).Settings; settings != nil && len(settings(g.Host)) > 0 {
		row("settings", strings.Join(settings(g.Host), "; "))
	}
	if g.Host.Reconnect > 0 {
		row("reconnect", fmt.Sprintf("the run outlives a lost connection for %s", g.Host.Reconnect))
	}
	if g.Host.Proxy {
		row("proxy", "connections leave through your HTTPS_PROXY and HTTP_PROXY, where they are set")
	}
	if g.Host.CAFile != "" {
		row("trusts", nearby(g.Host.CAFile))
	}
	if price := plan.Host.Price; price != nil {
		words := fmt.Sprintf("at most %.4f %s (%.4f an hour, before tax)", price.AtMost, price.Currency, price.Hourly)
		if len(g.Host.Types) > 1 {
			words += fmt.Sprintf("; the first is for the most expensive of %s, the second for %s", strings.Join(g.Host.Types, ", "), plan.Host.Type)
		}
		row("price", words)
		row("ssh from", cmp.Or(strings.Join(g.Host.SSHFrom, ", "), "anywhere, by key only"))
	}
	limits := "wall clock " + g.Limits.WallClock.String()
	if g.Agent != nil {
		limits += fmt.Sprintf(", %d steps", g.Limits.Steps)
	}
	if g.Limits.Tokens > 0 {
		limits += fmt.Sprintf(", %d tokens", g.Limits.Tokens)
	}
	if g.Limits.Cost > 0 {
		limits += ", a model cost of " + gate.Amount(g.Limits.Cost)
	}
	row("limits", limits+roomLimits(g.Limits.Resources))
	if tries := plannedAttempts(g); tries != "" {
		row("agent", tries)
	}
	row("env", fmt.Sprintf("allow %s; set %s; secrets %s", orNone(g.Env.Allow), orNone(slices.Sorted(maps.Keys(g.Env.Set))), orNone(g.Secrets())))
	row("network", fmt.Sprintf("setup %s; agent %s; check %s", orNone(g.Network.Setup), orNone(g.Network.Agent), orNone(g.Network.Check)))
	if g.Containers {
		row("engine", "each room has a container engine of its own")
	}
	if m := g.Model; m != nil {
		row("model", fmt.Sprintf("%s at %s (%s), key from %s", cmp.Or(m.Name, "any"), m.BaseURL, m.API, cmp.Or(m.KeyEnv, "nowhere")))
		for _, line := range plannedModel(m) {
			row("", line)
		}
	}
	var reads []string
	for _, path := range g.Config.Reads {
		reads = append(reads, nearby(path))
	}
	for _, list := range []struct {
		label string
		items []string
	}{
		{"packages", g.Host.Packages}, {"tools", g.Host.Tools}, {"prepare", g.Host.Prepare}, {"exclude", g.Source.Exclude},
		{"allowed", g.Policy.AllowedPaths}, {"forbidden", g.Policy.ForbiddenPaths}, {"reads", reads},
	} {
		if len(list.items) > 0 {
			row(list.label, orNone(list.items))
		}
	}
	for _, s := range g.Setups {
		if s.Cache != nil {
			row("cache", s.Name+": "+plannedCache(g, s.Cache))
		}
	}
	for _, c := range g.Checks {
		if c.Tests != nil {
			row("tests", c.Name+": "+c.Tests.Framework)
			for _, line := range plannedTests(c.Tests) {
				row("", line)
			}
		}
	}
	for _, c := range g.Setups {
		if settings := plannedSettings(c); settings != "" {
			row("setup", c.Name+": "+settings)
		}
	}
	for _, c := range g.Checks {
		if settings := plannedSettings(c.Command); settings != "" {
			row("check", c.Name+": "+settings)
		}
	}
	label := "steps"
	for _, step := range plannedSteps(g) {
		row(label, step)
		label = ""
	}
	if files {
		label = "files"
		for _, path := range plan.Files {
			p.line(plain.f("  %-9s %s", label, path))
			label = ""
		}
	}
	for _, list := range []struct {
		label   string
		reasons []gate.Reason
	}{{"warning", plan.Warnings}, {"BLOCKED", plan.Problems}} {
		for _, reason := range list.reasons {
			row(list.label, reason.Message)
			if reason.Hint != "" {
				row("", "hint: "+reason.Hint)
			}
		}
	}
}

func orNone(items []string) string { return cmp.Or(strings.Join(items, ", "), "none") }

// plannedTests describes a tests block. It never holds the text of hidden_patch.
func plannedTests(t *gate.Tests) (lines []string) {
	for _, list := range []struct {
		label string
		items []string
	}{{"pinned", t.Paths}, {"may change", t.MayChange}, {"hidden", t.Hidden}, {"must pass", t.MustPass}, {"must fail", t.MustFail}} {
		if len(list.items) > 0 {
			lines = append(lines, list.label+": "+orNone(list.items))
		}
	}
	if t.HiddenPatch != "" {
		lines = append(lines, "hidden patch: "+count(len(t.HiddenPatch), "byte"))
	}
	if t.IgnoreOldFailures {
		lines = append(lines, "old failures are ignored")
	}
	return lines
}

// plannedSteps lists the commands of each room that the gate needs.
func plannedSteps(g *gate.Gate) (steps []string) {
	for _, room := range plan.Rooms(g, false) {
		add := func(kind gate.Kind, name, run string) {
			steps = append(steps, fmt.Sprintf("%-5s %s: %s", room.Name, strings.TrimSpace(string(kind)+" "+name), strings.TrimSpace(run)))
		}
		for _, s := range g.Setups {
			add(gate.KindSetup, s.Name, s.Run)
		}
		for _, c := range room.Checks {
			switch {
			case room.Role == plan.Baseline:
				add(gate.KindBefore, c.Name, c.Run)
			case room.Role != plan.Proof:
				add(gate.KindRed, c.Name, c.Run)
			case c.Frozen != "":
				add(gate.KindCheck, c.Name+" (frozen)", c.Run)
			default:
				add(gate.KindCheck, c.Name, c.Run)
			}
		}
		if room.Role == plan.Work {
			add(gate.KindAgent, "", cmp.Or(g.Agent.Run, g.Agent.Preset+" "+g.Agent.Version))
		}
	}
	return steps
}

// mostCost adds up the hosts' prices, if they are in one currency.
func mostCost(plans []plan.Preview) (total float64, currency string) {
	counted := map[string]bool{}
	for _, plan := range plans {
		host, price := plan.Gate.Host, plan.Host.Price
		if price == nil || host.Shared && counted[host.Ref()] {
			continue
		}
		if currency != "" && currency != price.Currency {
			return 0, ""
		}
		counted[host.Ref()], total, currency = true, total+price.AtMost, price.Currency
	}
	return total, currency
}
