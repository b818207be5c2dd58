package preset

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

func TestCheck(t *testing.T) {
	anthropic := &gate.Model{API: gate.Anthropic}
	for _, c := range []struct {
		agent gate.Agent
		model *gate.Model
		want  string
	}{
		{gate.Agent{Run: "true"}, nil, ""},
		{gate.Agent{Preset: "claude-code"}, anthropic, ""},
		{gate.Agent{Preset: "claude-code", Version: "2.0.1-beta.2"}, anthropic, ""},
		{gate.Agent{Preset: "opencode"}, &gate.Model{API: gate.OpenAI, Name: "qwen/qwen3:8b"}, ""},
		{gate.Agent{Preset: "claude"}, anthropic, "no preset"},
		{gate.Agent{Preset: "claude-code"}, nil, "needs a model block"},
		{gate.Agent{Preset: "codex"}, anthropic, "cannot use the anthropic API"},
		{gate.Agent{Preset: "opencode"}, anthropic, "no default model"},
		{gate.Agent{Preset: "claude-code", Version: "latest"}, anthropic, "not an exact version"},
		{gate.Agent{Preset: "claude-code", Version: "1.0.0/../../x"}, anthropic, "not an exact version"},
		{gate.Agent{Preset: "opencode"}, &gate.Model{API: gate.OpenAI, Name: `m":{}`}, "model name"},
		{gate.Agent{Preset: "codex"}, &gate.Model{API: gate.OpenAI, Name: "--oss"}, "model name"},
	} {
		err := Check(c.agent, c.model)
		if c.want == "" && err == nil {
			continue
		}
		if c.want == "" || err == nil || !strings.Contains(err.Error(), c.want) || gate.ReasonOf(err, "").Hint == "" {
			t.Errorf("Check(%+v, %+v) = %v, want %q with a hint", c.agent, c.model, err, c.want)
		}
	}
}

func TestCommandPassesArgumentsAndTaskAsText(t *testing.T) {
	args := []string{"it's", "$(echo run)", "", "two words"}
	for _, p := range presets {
		prefix := t.TempDir() + "/an install"
		binary := testkit.Write(t, prefix, "node_modules/.bin/"+p.Binary, "#!/bin/sh\nprintf '<%s>' \"$@\"\ncat\n")
		if err := os.Chmod(binary, 0o755); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("bash", "-e", "-o", "pipefail", "-c", p.Command(prefix, args, gate.Model{API: p.APIs[0]}))
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + prefix, "TASK_PATH=" + testkit.Write(t, prefix, "task", "-fix `it`")}
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "<it's><$(echo run)><><two words>") || !strings.HasSuffix(string(out), ">-fix `it`") {
			t.Errorf("%s: %v\n%s", p.Name, err, out)
		}
	}
}
