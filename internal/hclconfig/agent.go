package hclconfig

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/preset"
)

func (d gateDecoder) agent(b *block) {
	b.exactlyOne("agent", "run", "preset")
	a := &gate.Agent{
		Run:     lineFeeds(b.str("run", notBlank)),
		Preset:  b.str("preset", oneOf(preset.Names()...)),
		Version: b.str("version", version),
		Args:    b.list("args", anyText),
		Secrets: b.list("secrets", d.secret),
	}
	d.gate.Agent = a
	for _, name := range []string{"version", "args"} {
		if b.surely(name) && b.surely("run") && !b.has("preset") {
			b.errorf(name, "%s goes only with preset", name).hint("with run, write the whole command there")
		}
	}
	if d.modelIsKnown() {
		if err := preset.Check(*a, d.gate.Model); err != nil {
			reason := gate.ReasonOf(err, gate.BadConfig)
			b.errorf("preset", "%s", reason.Message).hint("%s", reason.Hint)
		}
	}
}

// modelIsKnown is false where a mistake or a variable with no value has left
// the model's API or name empty.
func (d gateDecoder) modelIsKnown() bool {
	m := d.gate.Model
	if m == nil {
		return !d.misspelt
	}
	b, _ := d.child("model")
	return m.API != "" && (m.Name != "" || !b.has("name") && !b.misspelt)
}

// vendor returns an API's own endpoint, and the usual name of its key.
func vendor(api gate.API) (baseURL, keyEnv string) {
	switch api {
	case gate.Anthropic:
		return "https://api.anthropic.com", "ANTHROPIC_API_KEY"
	case gate.OpenAI:
		return "https://api.openai.com/v1", "OPENAI_API_KEY"
	case gate.Gemini:
		return "https://generativelanguage.googleapis.com", "GEMINI_API_KEY"
	}
	return "", ""
}

func (d gateDecoder) model() {
	b, ok := d.child("model")
	if !ok {
		return
	}
	m := &gate.Model{
		API:           gate.API(b.str("api", oneOf(string(gate.Anthropic), string(gate.OpenAI), string(gate.Gemini)))),
		Name:          b.str("name", modelName),
		KeyEnv:        b.str("key_env", keyName),
		SecondOpinion: b.boolean("second_opinion", false),
	}
	d.gate.Model = m
	vendorURL, vendorKey := vendor(m.API)
	m.BaseURL = cmp.Or(strings.TrimRight(b.str("base_url", baseURL), "/"), vendorURL)
	u, err := url.Parse(m.BaseURL)
	switch {
	case m.BaseURL == vendorURL && !b.has("key_env"): // the vendor's key goes to nobody else unless the file says so
		m.KeyEnv = vendorKey
	case err != nil || m.API == "":
	case m.API == gate.OpenAI && u.Path == "":
		d.report.warnf(b.at("base_url"), "requests go to /chat/completions and /responses at this address").hint("for openai, base_url usually ends in /v1")
	case m.API != gate.OpenAI && strings.HasPrefix(path.Base(u.Path), "v1"):
		d.report.warnf(b.at("base_url"), "requests add the API's version to this path again").hint("for %s, end base_url before /%s", m.API, path.Base(u.Path))
	case !b.has("key_env") && !isLoopback(u.Hostname()):
		d.report.warnf(b.at("base_url"), "no key is sent to this endpoint").hint(`name the key's variable in key_env, or write key_env = ""`)
	}
	if m.SecondOpinion && !b.has("name") {
		b.errorf("second_opinion", "second_opinion needs the model's name").hint(`add name = "…"`)
	}
	if !b.has("second_opinion") && len(d.blocks("agent")) == 0 {
		d.report.warnf(b.header, "nothing uses this model").hint("it serves an agent, or second_opinion")
	}
}

func (d gateDecoder) env() {
	b, _ := d.child("env")
	env := &d.gate.Env
	env.Set = b.stringMap("set", settable, anyText)
	env.Allow = b.list("allow", d.passed)
	for _, name := range env.Allow {
		words := strings.Split(strings.ToUpper(name), "_")
		if slices.Contains([]string{"TOKEN", "SECRET", "PASSWORD", "KEY"}, words[len(words)-1]) {
			d.report.warnf(b.at("allow"), "%s looks like a secret, and what allow passes is not masked", name).
				hint("name it in the secrets of the command that needs it")
		}
	}
}

// passed admits the operator's variables that this gate may take.
func (d gateDecoder) passed(name string) error {
	if m := d.gate.Model; m != nil && name != "" && name == m.KeyEnv {
		return fmt.Errorf("%s is the model's key, which stays on your machine; the agent gets a stand-in as MODEL_API_KEY", name)
	}
	if _, ok := d.gate.Env.Set[name]; ok {
		return fmt.Errorf("%s already gets its value from env.set", name)
	}
	return passable(name)
}

func (d gateDecoder) secret(name string) error {
	if slices.Contains(d.gate.Env.Allow, name) {
		return fmt.Errorf("%s is also in env.allow, which gives it to every command; keep one", name)
	}
	return d.passed(name)
}
