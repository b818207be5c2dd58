package hclconfig

import (
	"fmt"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/widen"
)

var (
	passedType  = listType("list", func(b *block, name string) []string { return b.list(name, b.passed) })
	secretsType = listType("list", func(b *block, name string) []string { return b.list(name, b.secret) })
)

var envTable = table[gate.Env]{
	attr("set", mapType(settable, anyText), func(e *gate.Env) *map[string]string { return &e.Set }, widen.OnChange(),
		"Variables to set. It may replace `PATH`, `LANG` and `TZ`"),
	attr("allow", passedType, func(e *gate.Env) *[]string { return &e.Allow }, widen.OnNewItem(),
		"Names of your variables that every command gets, where they are set. They are not masked"),
}

func decodeEnv(g *block) {
	b, _ := g.child("env")
	envTable.decode(b, &g.gate.Env)
	for _, name := range g.gate.Env.Allow {
		words := strings.Split(strings.ToUpper(name), "_")
		if slices.Contains([]string{"TOKEN", "SECRET", "PASSWORD", "KEY"}, words[len(words)-1]) {
			b.report.warnf(b.at("allow"), "%s looks like a secret, and what allow passes is not masked", name).
				hint("name it in the secrets of the command that needs it")
		}
	}
}

// passed admits the operator's variables that this gate may take.
func (b *block) passed(name string) error {
	if m := b.gate.Model; m != nil && name != "" && name == m.KeyEnv {
		return fmt.Errorf("%s is the model's key, which stays on your machine; the agent gets a stand-in as MODEL_API_KEY", name)
	}
	if _, ok := b.gate.Env.Set[name]; ok {
		return fmt.Errorf("%s already gets its value from env.set", name)
	}
	return passable(name)
}

func (b *block) secret(name string) error {
	if slices.Contains(b.gate.Env.Allow, name) {
		return fmt.Errorf("%s is also in env.allow, which gives it to every command; keep one", name)
	}
	return b.passed(name)
}
