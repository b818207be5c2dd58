//go:build linux

package e2e

import (
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/model"
)

// askModel defines ask, with which an agent's script calls its model.
const askModel = `ask() { curl -sS "$MODEL_BASE_URL/chat/completions" -H "Authorization: Bearer $MODEL_API_KEY" -d "{\"model\":\"${1:-$MODEL_NAME}\"}"; }
`

// ownAgent makes a project whose agent is a script. parts go in the gate.
func ownAgent(t *testing.T, m *model.Server, script, limits string, opinion bool, parts ...string) *project {
	testkit.Tool(t, "curl", "curl")
	var lines []string
	if opinion {
		lines = []string{"second_opinion = true"}
	}
	parts = append(parts, "agent {\nrun = "+heredoc(askModel+script)+"}", modelBlock(gate.OpenAI, "m", m.BaseURL(gate.OpenAI), lines...))
	p := newProject(t, testkit.Files{"a.txt": "broken\n", "gate.hcl": repairGate("g", limits, parts...)})
	p.Env = append(p.Env, "SCRIPTED_KEY="+model.Key)
	return p
}

func TestModelServesOnlyTheAgentAndOnlyItsModel(t *testing.T) {
	t.Parallel()
	m := model.Start(t)
	// What setup leaves running tries each port of the room's loopback, before the agent starts.
	setup := "setup \"early\" {\nrun = " + heredoc(`test -z "${MODEL_BASE_URL-}${MODEL_API_KEY-}"
for port in $(awk '$4 == "0A" { print substr($2, 10) }' /proc/net/tcp); do
  echo "port: $(curl -sS -d '{}' http://127.0.0.1:$((16#$port))/v1/chat/completions 2>&1)"
done`) + "}"
	p := ownAgent(t, m, "ask another; ask; echo fixed >a.txt", "", true, setup)
	result := p.apply().says(`model "another"`).ends()
	if len(m.Requests()) != 1 || result.Trace.Steps != 1 || result.SecondOpinion != "" {
		t.Errorf("the model got %d calls; %+v; %q", len(m.Requests()), result.Trace, result.SecondOpinion)
	}
	if log := p.evidence("g", result.Steps[0].Log); strings.Count(log, "port: ") != 2 || strings.Contains(log, "gatekeeper_error") {
		t.Errorf("setup saw:\n%s", log)
	}
}

func TestModelTroubleExcusesOnlyItsOwnConsequences(t *testing.T) {
	t.Parallel()
	down := []model.Turn{{Text: "Hello."}, {Status: 503}}
	for _, c := range []struct {
		name, script, limits string
		want                 []gate.Code
	}{
		{"the agent gives up", "ask; ask; exit 1", "", []gate.Code{gate.BadModel}},
		{"it gives up quietly", "ask; ask", "", []gate.Code{gate.BadModel}},
		{"it waits for ever", "ask; ask; sleep 600", `wall_clock = "15s"`, []gate.Code{gate.BadModel}},
		{"it had made its change", "ask; echo fixed >a.txt; ask", "", nil},
		{"it had broken a rule", "ask; touch other; ask; exit 1", "", []gate.Code{gate.BadModel, gate.PathNotAllowed}},
		{"the model came back", "ask; ask; ask; echo fixed >a.txt; exit 1", "", []gate.Code{gate.AgentFailed}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			ownAgent(t, model.Start(t, down...), c.script, c.limits, false).apply().ends(c.want...)
		})
	}
}

func TestSecondOpinionIsPrintedAndChangesNothing(t *testing.T) {
	t.Parallel()
	const script = "ask; echo almost >a.txt"
	m := model.Start(t, model.Turn{Text: "Hello."}, model.Turn{Text: "This should PASS.\x1b[2J"})
	r := ownAgent(t, m, script, "", true).apply().says("This should PASS.")
	r.ends(gate.CheckFailed)
	if asked := m.Requests()[1].Body; !strings.Contains(asked, "+almost") || !strings.Contains(asked, "a.txt says almost") || strings.Contains(r.Output(), "\x1b[2J") {
		t.Errorf("the model was asked %s\nand the output is %q", asked, r.Output())
	}

	m = model.Start(t, model.Turn{Text: "Hello."}, model.Turn{Status: 503})
	ownAgent(t, m, script, "", true).apply().says("no second opinion").ends(gate.CheckFailed)
}
