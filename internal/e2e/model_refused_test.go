//go:build linux

package e2e

import (
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit/model"
)

func TestAnAgentWhoseCallsAreAllRefusedIsBlocked(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{"it gives up": "ask another; exit 1", "it gives up quietly": "ask another"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ownAgent(t, model.Start(t), script, "", false).apply().says(`write name = "another" in the model block`).ends(gate.BadModel)
		})
	}
	t.Run("one call was answered", func(t *testing.T) {
		t.Parallel()
		ownAgent(t, model.Start(t), "ask; echo fixed >a.txt; ask another; exit 1", "", false).apply().ends(gate.AgentFailed)
	})
}
