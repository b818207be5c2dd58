package hclconfig

import (
	"cmp"
	"math"
	"path"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"gatekeeper/internal/gate"
)

const maxRepeat = 1000

// gateDecoder fills in one gate. Later parts are checked against earlier ones.
type gateDecoder struct {
	*block
	gate *gate.Gate
}

func decodeGate(b *block, name string) *gate.Gate {
	d := gateDecoder{b, &gate.Gate{Name: name, Host: hostOf(b)}}
	d.source()
	d.limits()
	d.network()
	d.model()
	d.env()
	d.change()
	d.task()
	d.commands()
	d.policy()
	d.fingerprint()
	d.asserts()
	return d.gate
}

func lineFeeds(command string) string { return strings.ReplaceAll(command, "\r\n", "\n") }

func (d gateDecoder) source() {
	b, _ := d.child("source")
	s := gate.Source{
		Repo:    b.str("repo", repository),
		SHA:     cmp.Or(b.str("sha", revision), "HEAD"),
		Exclude: b.globs("exclude"),
		Keep:    b.globs("keep"),

		CommitPatch: b.boolean("commit_patch", len(d.blocks("tests")) > 0),
	}
	if !isURL(s.Repo) {
		s.Repo = d.anywhere(s.Repo)
	}
	if dir := b.str("dir", localDir); dir != "" {
		s.Dir = path.Clean(dir)
	}
	d.gate.Source = s
}

func (d gateDecoder) limits() {
	b, ok := d.child("limits")
	if !ok {
		d.missing("the gate has no time limit").hint(`add limits { wall_clock = "20m" }`)
	}
	d.gate.Limits = gate.Limits{
		WallClock:      b.duration("wall_clock", 0),
		Steps:          b.count("steps", gate.DefaultSteps, math.MaxInt32),
		Tokens:         b.count("tokens", 0, math.MaxInt),
		CommandTimeout: b.duration("command_timeout", gate.DefaultCommandTimeout),
	}
	if h := d.gate.Host; h.MaxLifetime != 0 && h.MaxLifetime < d.gate.Limits.WallClock {
		d.report.warnf(b.at("wall_clock"), "host %s ends after %s, before this wall clock does", h.Ref(), h.MaxLifetime).
			hint("raise its max_lifetime, or leave that out")
	}
	if b.surely("tokens") && len(d.blocks("model")) == 0 {
		d.report.warnf(b.at("tokens"), "tokens limits nothing here").hint("tokens are counted only in a gate with a model block")
	}
}

func (d gateDecoder) network() {
	b, _ := d.child("network")
	d.gate.Network = gate.Network{
		Setup: b.list("setup", hostPattern),
		Agent: b.list("agent", hostPattern),
		Check: b.list("check", hostPattern),
	}
}

// change reads the agent or the patch.
func (d gateDecoder) change() {
	if b, ok := d.child("agent"); ok {
		d.agent(b)
	}
	b, ok := d.child("patch")
	if !ok {
		return
	}
	if d.gate.Agent != nil {
		d.report.errorf(b.header, "the gate has both an agent and a patch").hint("keep one, or write two gates")
	}
	b.exactlyOne("patch", "file", "ref")
	d.gate.Patch = &gate.Patch{File: d.anywhere(b.str("file", notBlank)), Ref: b.str("ref", revision)}
}

func (d gateDecoder) task() {
	if d.gate.Agent != nil || d.has("task") || d.has("task_file") {
		d.exactlyOne("the gate", "task", "task_file")
	}
	for _, name := range []string{"task", "task_file"} {
		if d.surely(name) && d.gate.Cold() && !d.misspelt {
			d.report.warnf(d.at(name), "no agent gets this task, so the gate only tests the commit").hint("add an agent block")
		}
	}
	task := d.str("task", notBlank)
	file, content, err := d.file("task_file")
	switch {
	case err != nil:
		d.errorf("task_file", "%v", err)
	case file != "" && notBlank(string(plain(content))) != nil:
		d.errorf("task_file", "the task file is empty: %s", d.str("task_file", notBlank))
	case file != "":
		d.gate.TaskFile, d.gate.Task = file, content
	case task != "":
		d.gate.Task = []byte(task)
	}
}

func (d gateDecoder) commands() {
	for _, def := range d.unique(d.blocks("setup")) {
		d.gate.Setups = append(d.gate.Setups, d.command(d.enter(def, d.schema.child("setup")), def.Labels[0]))
	}
	for _, def := range d.unique(d.blocks("check", "tests")) {
		b := d.enter(def, d.schema.child(def.Type))
		c := d.check(b, def.Labels[0])
		if def.Type == "tests" {
			d.tests(b, &c)
		}
		d.gate.Checks = append(d.gate.Checks, c)
	}
	if len(d.gate.Checks) == 0 {
		d.missing("the gate has no check or tests block, so it would prove nothing").hint(`add tests "unit" { framework = "…" } or check "test" { run = "…" }`)
	}
}

func (d gateDecoder) command(b *block, name string) gate.Command {
	return gate.Command{
		Name:    name,
		Run:     lineFeeds(b.str("run", notBlank)),
		Timeout: b.duration("timeout", d.gate.Limits.CommandTimeout),
		Secrets: b.list("secrets", d.secret),
	}
}

func (d gateDecoder) check(b *block, name string) gate.Check {
	c := gate.Check{
		Command:     d.command(b, name),
		RedBefore:   b.boolean("red_before", b.surely("red_with")),
		RedWith:     b.globs("red_with"),
		WhenChanged: b.globs("when_changed"),
		Repeat:      b.count("repeat", 1, maxRepeat),
	}
	b.refuseEmpty("red_with")
	b.refuseEmpty("when_changed")
	if v, ok := b.known("frozen"); ok && (v.Type() == cty.Bool || v.RawEquals(cty.StringVal("false"))) {
		b.errorf("frozen", "frozen is the reason to skip a check, and not true or false").hint("give the reason, or remove the line to run the check")
	} else {
		c.Frozen = b.str("frozen", notBlank)
	}
	if report := b.str("junit", localFile); report != "" {
		c.JUnit = path.Clean(report)
	}
	switch {
	case b.surely("red_with") && d.gate.Cold():
		b.errorf("red_with", "red_with needs an agent or a patch").hint("it names the files of the change that the red run gets")
	case b.surely("red_with") && !c.RedBefore:
		b.errorf("red_before", "red_before is false, but red_with asks for a red run").hint("keep one")
	case c.RedBefore && d.gate.Cold():
		b.errorf("red_before", "red_before needs an agent or a patch").hint("with no change, a check cannot be red before and green after")
	}
	if b.surely("when_changed") && d.gate.Cold() {
		b.errorf("when_changed", "when_changed needs an agent or a patch").hint("with no change, the check would never run")
	}
	for _, skip := range []string{"when_changed", "frozen"} {
		if c.RedBefore && b.surely(skip) {
			b.errorf(skip, "%s cannot go with red_before", skip).hint("the check that proves the change must not be skipped")
		}
	}
	return c
}

func (d gateDecoder) policy() {
	b, _ := d.child("policy")
	p := gate.DefaultPolicy()
	d.gate.Policy = gate.Policy{
		AllowedPaths:      b.globs("allowed_paths"),
		ForbiddenPaths:    b.globs("forbidden_paths"),
		RequireChange:     b.boolean("require_change", p.RequireChange),
		RequireTrace:      b.boolean("require_trace", p.RequireTrace),
		IdentityFiles:     b.globsOr("identity_files", p.IdentityFiles),
		BannedCommands:    b.listOr("banned_commands", notBlank, p.BannedCommands),
		AllowServers:      b.boolean("allow_servers", p.AllowServers),
		AllowSandboxPaths: b.boolean("allow_sandbox_paths", p.AllowSandboxPaths),
		IgnorePaths:       b.globsOr("ignore_paths", p.IgnorePaths),
	}
	if d.gate.Agent != nil && !b.has("allowed_paths") && !d.misspelt {
		b.missing("a gate with an agent needs policy.allowed_paths").
			hint(`add policy { allowed_paths = ["src"] }, so that the agent cannot pass by changing the tests; ["**"] opts out`)
	}
}

func (d gateDecoder) fingerprint() {
	b, ok := d.child("fingerprint")
	if !ok {
		return
	}
	rule := &gate.FingerprintRule{Require: b.list("require", factKey)}
	rule.Baseline, rule.BaselineText = b.fileIfThere("baseline")
	rule.EnvTemplate, rule.TemplateText = b.fileIfThere("env_template")
	d.gate.Fingerprint = rule
}
