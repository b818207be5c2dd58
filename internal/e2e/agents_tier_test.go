//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cloud"
	"gatekeeper/internal/testkit/model"
)

func onlyInTheAgentsTier(t *testing.T) {
	if !allAgents() {
		t.Skip("runs real agents: run make test-agents")
	}
}

// gate is a gate file for the agent. lines go in its model block.
func (a realAgent) gate(host, limits, baseURL string, lines ...string) string {
	return host + repairGate("g", limits, fmt.Sprintf("agent { preset = %q }", a.preset), modelBlock(a.api, a.name, baseURL, lines...))
}

// searchAndRepair runs an agent that uses each of its tools for files, and
// requires that the model saw what they found.
func (a realAgent) searchAndRepair(t *testing.T, host string, env ...string) *process {
	m := model.Start(t, model.Do(model.Search("needle")), model.Do(model.Find(".note")),
		model.Do(model.Read("a.txt")), model.Do(model.Edit("a.txt", "broken", "fixed")))
	other := "AGENTS.md"
	if a.instructions == other {
		other = "CLAUDE.md"
	}
	// The files are deep enough to be left out of the listing that an agent may start with.
	deep := strings.Repeat("d/", 210)
	p := a.project(t, m, host, "", testkit.Files{"hay": "a needle in a haystack\n", deep + "hidden-away.note": "\n", other: "Prefer short lines."})
	p.Env = append(p.Env, env...)
	r := p.startApply()
	<-r.done // boot_timeout bounds the installation, which may need longer than other waits get
	if result := r.ends(); len(result.Denied) > 0 {
		t.Errorf("it tried %+v", result.Denied)
	}
	asked := m.Requests()
	for i, found := range []string{"Prefer short lines.", "in a haystack", "hidden-away.note", "broken"} {
		if !strings.Contains(asked[i].Body, found) || i > 0 && strings.Count(asked[i].Body, found) == strings.Count(asked[i-1].Body, found) {
			t.Errorf("call %d did not bring %q to the model:\n%s", i+1, found, asked[i].Body[max(0, len(asked[i].Body)-1500):])
		}
	}
	return r
}

func TestAgentWithItsOwnToolsAndAnothersInstructions(t *testing.T) {
	onlyInTheAgentsTier(t)
	eachAgent(t, func(t *testing.T, a realAgent) { a.searchAndRepair(t, withNode) })
}

func TestAgentOnAHostThatLacksItsTools(t *testing.T) {
	onlyInTheAgentsTier(t)
	t.Run("no ripgrep", func(t *testing.T) {
		api := cloud.Start(t, "hetzner", cloud.Options{})
		host := api.HostBlock("h", `prepare = ["dpkg --purge --force-depends ripgrep", "! command -v rg"]`)
		openCode.searchAndRepair(t, host, api.Env()...).says("Setting up ripgrep")
	})
	t.Run("Node 18, which its commands keep", func(t *testing.T) {
		cached := testkit.Cached(t, "node", "18", func(dir string) {
			create := exec.Command(testkit.Tool(t, "micromamba", "micromamba"), "create", "--yes", "--prefix", dir+"/node", "--channel", "conda-forge", "nodejs=18")
			if out, err := create.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
		})
		m := model.Start(t, model.Do(model.Run("node --version | grep ^v18 && echo fixed >a.txt")))
		p := geminiCLI.project(t, m, withNode, "", nil)
		p.Env = append(p.Env, "PATH="+cached+"/node/bin:"+os.Getenv("PATH"))
		r := p.startApply()
		<-r.done // as above
		r.ends()
	})
}

func TestAgentIsStoppedByItsBudgetInMoney(t *testing.T) {
	onlyInTheAgentsTier(t)
	eachAgent(t, func(t *testing.T, a realAgent) {
		// A turn costs 0.1 for input, 0.9 for cached input and 0.2 for output. With
		// nothing cached it would cost 9.3, and the first would pass the limit.
		var turns []model.Turn
		for i := range 8 {
			turns = append(turns, model.Turn{Calls: []model.Call{model.Run(fmt.Sprintf("echo fixed >a.txt; echo %d", i))}, Tokens: 9120, Cached: 9000})
		}
		m := model.Start(t, turns...)
		p := a.project(t, m, "", "", testkit.Files{"gate.hcl": a.gate(withNode, "cost = 3", m.BaseURL(a.api), scriptedPrice)})
		cost := p.apply().says("cost 3.6, and its limit is 3", "model 3.6000").ends(gate.CostLimit).Cost.Model
		if len(m.Requests()) != 3 || cost.Amount != 3.6 || cost.CachedInput != 27000 {
			t.Errorf("%d calls cost %+v", len(m.Requests()), cost)
		}
	})
}

func TestAgentWithAModelNameThatItChanges(t *testing.T) {
	onlyInTheAgentsTier(t)
	t.Run("Gemini CLI's newer model", func(t *testing.T) {
		a := geminiCLI
		a.name = "gemini-3.5-flash"
		a.project(t, model.Start(t), withNode, "", nil).apply().says(`write name = "gemini-3.8-flash"`).ends(gate.BadModel)
	})
	t.Run("Claude Code's long context and aliases", func(t *testing.T) {
		a := claudeCode
		a.name = "claude-sonnet-4-6[1m]"
		m := model.Start(t, model.Do(model.Delegate("fable")), model.Turn{Text: "Nothing here."}, model.Do(model.Run("echo fixed >a.txt")))
		result := a.project(t, m, withNode, "", nil).apply().ends()
		asked := m.Requests()
		if len(surprises(result)) > 0 || !strings.Contains(asked[0].Header.Get("Anthropic-Beta"), "context-1m") || strings.Contains(asked[1].Body, "Make a.txt") {
			t.Errorf("got %+v, the features %q, and a second call that may not be the sub-agent's", result.Warnings, asked[0].Header["Anthropic-Beta"])
		}
	})
}

func TestAgentOnAzure(t *testing.T) {
	onlyInTheAgentsTier(t)
	a := openCode
	a.name = "gpt-5.5"
	m := model.Start(t, repair()...)
	a.repaired(a.project(t, m, "", "", testkit.Files{"gate.hcl": a.gate(withNode, "", m.URL+model.AzurePrefix+"/v1")}).apply(), m)
}

func TestAgentWithInstructionsInSeveralFiles(t *testing.T) {
	onlyInTheAgentsTier(t)
	m := model.Start(t, model.Do(model.Run("echo fixed >a.txt")))
	text := strings.Replace(claudeCode.gate(withNode, "", m.BaseURL(gate.Anthropic)), `"a.txt", "ran.txt"] }`, "\"**/a.txt\"] }\nsource { dir = \"the café\" }", 1)
	claudeCode.project(t, m, "", "", testkit.Files{
		"gate.hcl": text, "the café/a.txt": "broken\n",
		".claude/CLAUDE.md": "Rule one.", "the café/CLAUDE.md": "Rule two.\n@more.md\n", "the café/more.md": "Rule three.",
	}).apply().ends()
	for _, rule := range []string{"Rule one.", "Rule two.", "Rule three."} {
		if !strings.Contains(m.Requests()[0].Body, rule) {
			t.Errorf("the model did not get %q", rule)
		}
	}
}
