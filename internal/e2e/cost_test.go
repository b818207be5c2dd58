//go:build linux

package e2e

import (
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cloud"
	"gatekeeper/internal/testkit/model"
)

// scriptedPrice makes one of the scripted model's plain turns cost 0.273: 70
// tokens of input, 30 cached ones and 20 of output.
const scriptedPrice = "price {\ninput = 1000\ncached_input = 100\ncache_write = 1000\noutput = 10000\n}"

func TestACostLimitStopsTheAgentAndTheReceiptShowsBothCosts(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "curl", "curl")
	api, m := cloud.Start(t, "hetzner", cloud.Options{}), model.Start(t)
	p := newProject(t, testkit.Files{"a.txt": "broken\n", "gate.hcl": api.HostBlock("h") + repairGate("g", "cost = 0.6",
		"agent {\nrun = "+heredoc(askModel+"echo fixed >a.txt; for i in 1 2 3 4 5 6; do ask; done")+"}",
		modelBlock(gate.OpenAI, "m", m.BaseURL(gate.OpenAI), scriptedPrice, `headers = { openai-project = "nightly" }`, "second_opinion = true"))})
	p.Env = append(append(p.Env, api.Env()...), "SCRIPTED_KEY="+model.Key)
	p.run("plan").exits(0).says("a model cost of 0.6", "100 read from the cache", "header openai-project: nightly")

	// The fourth call is the second opinion.
	cost := p.apply().says("cost 0.819, and its limit is 0.6", "model 1.0920, host 0.0096 EUR").ends(gate.CostLimit).Cost
	if asked := m.Requests(); len(asked) != 4 || asked[0].Header.Get("Openai-Project") != "nightly" {
		t.Errorf("the model got %+v", asked)
	}
	if cost.Model.Amount != 1.092 || cost.Model.CachedInput != 120 || cost.Host.Amount != 0.0096 || cost.Host.Seconds == 0 {
		t.Errorf("the receipt has %+v and %+v", cost.Model, cost.Host)
	}
}
