package hclconfig

import (
	"net/url"
	"path"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/widen"
)

var (
	apiType     = stringType(oneOf(string(gate.Anthropic), string(gate.OpenAI), string(gate.Gemini)))
	baseURLType = stringType(baseURL).then(func(_ *block, s string) string { return strings.TrimRight(s, "/") })
)

var modelTable = table[gate.Model]{
	attr("api", apiType, func(m *gate.Model) *string { return (*string)(&m.API) }, widen.OnChange(),
		"`anthropic`, `openai` or `gemini`").required(),
	attr("base_url", baseURLType, func(m *gate.Model) *string { return &m.BaseURL }, widen.OnChange(),
		"As the vendor's SDK takes it. It must be https, unless it is on your loopback").
		orDerived("the vendor's", func(_ *block, m *gate.Model) string { return vendors[m.API].baseURL }),
	attr("name", stringType(modelName), func(m *gate.Model) *string { return &m.Name }, widen.OnChange().OrRemoval(),
		"The one model that may be used").byDefault("any model there"),
	attr("key_env", stringType(keyName), func(m *gate.Model) *string { return &m.KeyEnv }, widen.OnNewItem().Described("it names another variable"),
		"Your variable that holds the key. `\"\"` is no key").
		orDerived("with the vendor's URL `ANTHROPIC_API_KEY`, `OPENAI_API_KEY` or `GEMINI_API_KEY`; with another, none", vendorKey),
	attr("auth", stringType(oneOf(gate.BearerAuth)), func(m *gate.Model) *string { return &m.Auth }, widen.OnChange(),
		"`bearer` sends the key as `Authorization: Bearer`").byDefault("the API's own header"),
	attr("headers", mapType(headerName, headerValue), func(m *gate.Model) *map[string]string { return &m.Headers }, widen.OnChange(),
		"HTTP headers to add to each call, such as a workspace id. They are not secret"),
	attr("second_opinion", boolType, func(m *gate.Model) *bool { return &m.SecondOpinion }, widen.WhenTurnedOn(),
		"On FAIL, show the model the patch and the failing log, and print its guess. The verdict stays. It needs `name`").or(false),
}

// vendors has each API's own endpoint, and the usual name of its key.
var vendors = map[gate.API]struct{ baseURL, keyEnv string }{
	gate.Anthropic: {"https://api.anthropic.com", "ANTHROPIC_API_KEY"},
	gate.OpenAI:    {"https://api.openai.com/v1", "OPENAI_API_KEY"},
	gate.Gemini:    {"https://generativelanguage.googleapis.com", "GEMINI_API_KEY"},
}

// vendorKey sends the vendor's key to nobody else, unless the file says so.
func vendorKey(b *block, m *gate.Model) string {
	if m.BaseURL != vendors[m.API].baseURL || b.has("key_env") {
		return ""
	}
	return vendors[m.API].keyEnv
}

func decodeModel(g *block) {
	defer checkCostLimit(g)
	b, ok := g.child("model")
	if !ok {
		return
	}
	m := &gate.Model{}
	g.gate.Model = m
	modelTable.decode(b, m)
	m.Price = decodePrice(b)
	checkHeaders(b, m.Headers)
	u, err := url.Parse(m.BaseURL)
	switch {
	case err != nil || m.API == "" || m.BaseURL == "" || m.BaseURL == vendors[m.API].baseURL:
	case m.API == gate.OpenAI && u.Path == "":
		b.report.warnf(b.at("base_url"), "requests go to /chat/completions and /responses at this address").hint("for openai, base_url usually ends in /v1")
	case m.API != gate.OpenAI && strings.HasPrefix(path.Base(u.Path), "v1"):
		b.report.warnf(b.at("base_url"), "requests add the API's version to this path again").hint("for %s, end base_url before /%s", m.API, path.Base(u.Path))
	case !b.has("key_env") && !isLoopback(u.Hostname()):
		b.report.warnf(b.at("base_url"), "no key is sent to this endpoint").hint(`name the key's variable in key_env, or write key_env = ""`)
	}
	if m.SecondOpinion && !b.has("name") {
		b.errorf("second_opinion", "second_opinion needs the model's name").hint(`add name = "…"`)
	}
	if !b.has("second_opinion") && len(g.blocks("agent")) == 0 {
		b.report.warnf(b.header, "nothing uses this model").hint("it serves an agent, or second_opinion")
	}
}
