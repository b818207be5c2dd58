package audit

import (
	"maps"
	"slices"
	"strconv"
	"sync"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
	"gatekeeper/internal/hclconfig"
)

// field ties an attribute of the language to its widening rule.
type field[T any] struct {
	name   string
	rule   rule
	values func(T) []string // nil where the attribute's formula is its value
	isPath bool
}

func of[T any](name string, r rule, values func(T) []string) field[T] {
	return field[T]{name: name, rule: r, values: values}
}

func textOf[T any](name string, r rule, value func(T) string) field[T] {
	return of(name, r, func(from T) []string { return single(value(from)) })
}

func flagOf[T any](name string, r rule, value func(T) bool) field[T] {
	return textOf(name, r, func(from T) string { return strconv.FormatBool(value(from)) })
}

func numberOf[T any](name string, r rule, value func(T) int) field[T] {
	return of(name, r, func(from T) []string { return unlessZero(value(from), strconv.Itoa) })
}

func durationOf[T any](name string, r rule, value func(T) gate.Duration) field[T] {
	return of(name, r, func(from T) []string { return unlessZero(value(from), gate.Duration.String) })
}

func (f field[T]) path() field[T] {
	f.isPath = true
	return f
}

func unlessZero[V comparable](value V, format func(V) string) []string {
	var zero V
	if value == zero {
		return nil
	}
	return []string{format(value)}
}

func single(s string) []string { return unlessZero(s, func(s string) string { return s }) }

func pairs(m map[string]string) []string {
	var out []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		out = append(out, key+"="+m[key])
	}
	return out
}

var attributes = sync.OnceValue(func() map[string]bool {
	set := map[string]bool{}
	for _, path := range hclconfig.Attributes() {
		set[path] = true
	}
	return set
})

func variableFields() []field[hclconfig.Variable] {
	type v = hclconfig.Variable
	return []field[v]{
		textOf("description", harmless(), func(v v) string { return v.Description }),
		textOf("type", same(), func(v v) string { return v.Type }),
		// A default is judged in each setting that it reaches.
		textOf("default", harmless(), func(v v) string { return v.Default }),
		of("validation.condition", keepsAll(equal), func(v v) []string { return v.Conditions }),
		of("validation.error_message", harmless(), func(v v) []string { return v.Messages }),
	}
}

func hostFields() []field[gate.Host] {
	type h = gate.Host
	types, locations := func(h h) []string { return h.Types }, func(h h) []string { return h.Locations }
	return []field[h]{
		textOf("address", same(), func(h h) string { return h.Address }),
		numberOf("port", same(), func(h h) int { return h.Port }),
		textOf("user", same(), func(h h) string { return h.User }),
		textOf("identity_file", same(), func(h h) string { return h.IdentityFile }).path(),
		textOf("known_hosts_file", same(), func(h h) string { return h.KnownHostsFile }).path(),
		textOf("host_key", same(), func(h h) string { return h.HostKey }),
		textOf("jump", same(), func(h h) string { return h.Jump }),
		textOf("image", same(), func(h h) string { return h.Image }),
		of("server_type", permits(equal), types),
		of("size", permits(equal), types),
		of("location", emptyIsAll(permits(equal)), locations),
		of("region", emptyIsAll(permits(equal)), locations),
		of("ssh_from", emptyIsAll(permits(networkCovers)), func(h h) []string { return h.SSHFrom }),
		// A cloud attaches firewalls by label and by tag.
		of("labels", same(), func(h h) []string { return pairs(h.Labels) }),
		of("tags", sameSet(), func(h h) []string { return h.Tags }),
		of("tools", permits(equal), func(h h) []string { return h.Tools }),
		of("packages", permits(equal), func(h h) []string { return h.Packages }),
		of("prepare", same(), func(h h) []string { return h.Prepare }),
		flagOf("shared", widerWhen(true), func(h h) bool { return h.Shared }),
		durationOf("boot_timeout", atMost(), func(h h) gate.Duration { return h.BootTimeout }),
		durationOf("max_lifetime", atMost(), func(h h) gate.Duration { return h.MaxLifetime }),
	}
}

func gateFields() []field[*gate.Gate] {
	type g = *gate.Gate
	return []field[g]{
		textOf("host", same(), func(g g) string { return g.Host.Ref() }),
		// Each key is judged as a gate, so all that counts here is being open.
		of("for_each", same(), func(g) []string { return nil }),
		// A task asks; it permits nothing. A new file is judged as a file read.
		of("task", harmless(), func(g g) []string { return digest(g.Task) }),
		textOf("task_file", harmless(), func(g g) string { return g.TaskFile }).path(),
	}
}

func sourceFields() []field[gate.Source] {
	type s = gate.Source
	return []field[s]{
		textOf("repo", same(), func(s s) string { return s.Repo }).path(),
		textOf("sha", same(), func(s s) string { return s.SHA }),
		textOf("dir", same(), func(s s) string { return s.Dir }),
		of("exclude", refusesPaths(), func(s s) []string { return s.Exclude }),
		of("keep", permitsPaths(glob.New), func(s s) []string { return s.Keep }),
	}
}

func envFields() []field[gate.Env] {
	return []field[gate.Env]{
		of("allow", permits(equal), func(e gate.Env) []string { return e.Allow }),
		of("set", same(), func(e gate.Env) []string { return pairs(e.Set) }),
	}
}

func limitFields() []field[gate.Limits] {
	type l = gate.Limits
	return []field[l]{
		durationOf("wall_clock", atMost(), func(l l) gate.Duration { return l.WallClock }),
		numberOf("steps", atMost(), func(l l) int { return l.Steps }),
		numberOf("tokens", emptyIsAll(atMost()), func(l l) int { return l.Tokens }),
		durationOf("command_timeout", atMost(), func(l l) gate.Duration { return l.CommandTimeout }),
	}
}

func networkFields() []field[gate.Network] {
	return []field[gate.Network]{
		of("setup", permitsHosts(), func(n gate.Network) []string { return n.Setup }),
		of("agent", permitsHosts(), func(n gate.Network) []string { return n.Agent }),
		of("check", permitsHosts(), func(n gate.Network) []string { return n.Check }),
	}
}

func modelFields() []field[*gate.Model] {
	type m = *gate.Model
	return []field[m]{
		textOf("api", same(), func(m m) string { return string(m.API) }),
		textOf("base_url", same(), func(m m) string { return m.BaseURL }),
		textOf("name", emptyIsAll(same()), func(m m) string { return m.Name }),
		textOf("key_env", permits(equal), func(m m) string { return m.KeyEnv }),
		flagOf("second_opinion", widerWhen(true), func(m m) bool { return m.SecondOpinion }),
	}
}

func agentFields() []field[*gate.Agent] {
	type a = *gate.Agent
	return []field[a]{
		textOf("run", same(), func(a a) string { return a.Run }),
		textOf("preset", same(), func(a a) string { return a.Preset }),
		textOf("version", same(), func(a a) string { return a.Version }),
		of("args", same(), func(a a) []string { return a.Args }),
		of("secrets", permits(equal), func(a a) []string { return a.Secrets }),
	}
}

func patchFields() []field[*gate.Patch] {
	return []field[*gate.Patch]{
		textOf("file", same(), func(p *gate.Patch) string { return p.File }).path(),
		textOf("ref", same(), func(p *gate.Patch) string { return p.Ref }),
	}
}

// checkFields serve a setup too, which has the first three.
func checkFields() []field[gate.Check] {
	type c = gate.Check
	return []field[c]{
		textOf("run", same(), func(c c) string { return c.Run }),
		durationOf("timeout", atMost(), func(c c) gate.Duration { return c.Timeout }),
		of("secrets", permits(equal), func(c c) []string { return c.Secrets }),
		flagOf("red_before", scheduling(widerWhen(false)), func(c c) bool { return c.RedBefore }),
		of("red_with", samePaths(), func(c c) []string { return c.RedWith }),
		textOf("junit", emptyIsAll(same()), func(c c) string { return c.JUnit }),
		of("when_changed", scheduling(triggers()), func(c c) []string { return c.WhenChanged }),
		numberOf("repeat", atLeast(), func(c c) int { return c.Repeat }),
		textOf("frozen", scheduling(permits(func(_, _ string) bool { return true })), func(c c) string { return c.Frozen }),
	}
}

func policyFields() []field[gate.Policy] {
	type p = gate.Policy
	return []field[p]{
		of("allowed_paths", permitsPaths(glob.Rooted), func(p p) []string {
			if p.AllowedPaths == nil {
				return []string{"**"}
			}
			return p.AllowedPaths
		}),
		of("forbidden_paths", refusesPaths(), func(p p) []string { return p.ForbiddenPaths }),
		flagOf("require_change", widerWhen(false), func(p p) bool { return p.RequireChange }),
		flagOf("require_trace", widerWhen(false), func(p p) bool { return p.RequireTrace }),
		of("identity_files", refusesPaths(), func(p p) []string { return p.IdentityFiles }),
		of("banned_commands", keepsAll(banCovers), func(p p) []string { return p.BannedCommands }),
		flagOf("allow_servers", widerWhen(true), func(p p) bool { return p.AllowServers }),
		flagOf("allow_sandbox_paths", widerWhen(true), func(p p) bool { return p.AllowSandboxPaths }),
		// More of them hides files from the rules; fewer lets files into the proof room.
		of("ignore_paths", samePaths(), func(p p) []string { return p.IgnorePaths }),
	}
}

func fingerprintFields() []field[*gate.FingerprintRule] {
	type f = *gate.FingerprintRule
	return []field[f]{
		of("baseline", same(), func(f f) []string { return append(single(f.Baseline), digest(f.BaselineText)...) }).path(),
		of("require", keepsAll(equal), func(f f) []string {
			if f.Require == nil {
				return []string{"arch", "python", "node", "uname", "each unchanged lock_*"}
			}
			return f.Require
		}),
		of("env_template", emptyIsAll(same()), func(f f) []string { return append(single(f.EnvTemplate), digest(f.TemplateText)...) }).path(),
	}
}

func assertFields() []field[gate.Assert] {
	return []field[gate.Assert]{{name: "condition", rule: same()}, {name: "error_message", rule: harmless()}}
}
