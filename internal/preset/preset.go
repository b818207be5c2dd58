// Package preset describes the coding agents that a gate can name instead of
// giving a command: where each comes from, how it is started and which model
// APIs it can use.
package preset

import (
	"embed"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/text"
)

// Preset is one agent. Its configuration and command are scripts/NAME.sh.
type Preset struct {
	Name      string
	Package   string // its makers' npm package
	Version   string // installed unless the gate names another
	Binary    string // the command that the package provides
	Node      int    // the oldest major version of Node that installs it
	Tools     []Tool
	APIs      []gate.API
	NeedsName bool // it has no default model
	// Unsafe names the files of a repository from which the agent would run code
	// whatever it is told. They are taken out of the work room before it starts.
	Unsafe []string
}

var presets = []Preset{
	{
		Name: "claude-code", Package: "@anthropic-ai/claude-code", Version: "2.1.328",
		Binary: "claude", Node: 18, APIs: []gate.API{gate.Anthropic},
	},
	{
		Name: "codex", Package: "@openai/codex", Version: "0.169.0",
		Binary: "codex", Node: 16, APIs: []gate.API{gate.OpenAI},
	},
	{
		Name: "gemini-cli", Package: "@google/gemini-cli", Version: "0.61.0",
		Binary: "gemini", Node: 18, Tools: []Tool{node20}, APIs: []gate.API{gate.Gemini},
	},
	{
		Name: "opencode", Package: "opencode-ai", Version: "1.18.33",
		Binary: "opencode", Node: 18, APIs: []gate.API{gate.Anthropic, gate.OpenAI, gate.Gemini}, NeedsName: true,
		Tools: []Tool{ripgrep}, Unsafe: []string{".opencode", "opencode.json", "opencode.jsonc"},
	},
}

//go:embed scripts/*.sh
var scripts embed.FS

// Names lists the presets.
func Names() []string {
	var names []string
	for _, p := range presets {
		names = append(names, p.Name)
	}
	return names
}

// For returns an agent's preset, at the version that the agent asks for.
func For(agent gate.Agent) (Preset, error) {
	i := slices.Index(Names(), agent.Preset)
	if i < 0 {
		return Preset{}, gate.Reasonf(gate.BadConfig, "there is no preset %q", agent.Preset).
			WithHint("use one of %s, or give the agent's command as run", strings.Join(Names(), ", "))
	}
	p := presets[i]
	if agent.Version == "" {
		return p, nil
	}
	// A range or tag would change under a cached install, and npm reads other
	// strings as a path or URL to install from.
	if !exactVersion().MatchString(agent.Version) {
		return Preset{}, gate.Reasonf(gate.BadConfig, "%q is not an exact version of %s", agent.Version, p.Package).
			WithHint("write one such as %q, or leave version out", p.Version)
	}
	p.Version = agent.Version
	return p, nil
}

var exactVersion = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\d{1,9}\.\d{1,9}\.\d{1,9}(-[0-9A-Za-z.-]{1,64})?$`)
})

// Check says why an agent's preset cannot work with a model, which may be nil.
// The error is a [gate.Reason]. An agent with no preset always can.
func Check(agent gate.Agent, model *gate.Model) error {
	if agent.Preset == "" {
		return nil
	}
	p, err := For(agent)
	switch {
	case err != nil:
		return err
	case model == nil:
		return gate.Reasonf(gate.BadConfig, "preset %q needs a model block", p.Name).
			WithHint("add model { api = %q } to the gate", p.APIs[0])
	case !slices.Contains(p.APIs, model.API):
		return gate.Reasonf(gate.BadConfig, "preset %q cannot use the %s API", p.Name, model.API).
			WithHint(`set api = %q in the model block, or use preset "opencode", which speaks all of them`, p.APIs[0])
	case p.NeedsName && model.Name == "":
		return gate.Reasonf(gate.BadConfig, "preset %q has no default model", p.Name).
			WithHint("set name in the model block")
	case strings.ContainsFunc(model.Name, unsafeInName) || strings.HasPrefix(model.Name, "-"):
		return gate.Reasonf(gate.BadConfig, "preset %q cannot be given the model name %q", p.Name, model.Name).
			WithHint("write the name as the endpoint's API takes it, with no spaces, quotes or braces")
	}
	return nil
}

// unsafeInName reports whether r would be more than text in the JSON and TOML
// that the scripts write.
func unsafeInName(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"\{}`, r) }

// Command returns the bash that configures and starts the agent, installed by
// npm under prefix, in a room that has the agent's variables.
func (p Preset) Command(prefix string, args []string, model gate.Model) string {
	endpoint, err := url.Parse(model.BaseURL)
	if err != nil {
		endpoint = &url.URL{}
	}
	return fmt.Sprintf("agent=%s tools=%s api=%s endpoint=%s endpoint_path=%s\nset -- %s\n%s%s",
		quote(prefix+"/node_modules/.bin/"+p.Binary), quote(prefix+"/tools"), quote(string(model.API)),
		quote(endpoint.Hostname()), quote(endpoint.Path), quote(args...), script("common"), script(p.Name))
}

func script(name string) []byte {
	text, err := scripts.ReadFile("scripts/" + name + ".sh")
	if err != nil {
		panic(err) // every preset has its script embedded
	}
	return text
}

// quote returns words as bash reads them back unchanged.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = text.ShellQuote(word)
	}
	return strings.Join(quoted, " ")
}
