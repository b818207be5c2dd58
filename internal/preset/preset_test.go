package preset

import (
	"os"
	"os/exec"
	"path/filepath"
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

// started runs a preset's script in a folder of a repository, with a program in the agent's place.
func started(t *testing.T, name string, model gate.Model, files testkit.Files, program string) string {
	p, _ := For(gate.Agent{Preset: name})
	home := t.TempDir()
	if err := os.Chmod(testkit.Write(t, home, "node_modules/.bin/"+p.Binary, "#!/bin/sh\n"+program), 0o755); err != nil {
		t.Fatal(err)
	}
	testkit.Write(t, home, "CLAUDE.md", "outside the repository")
	testkit.Write(t, home, "repo/.git", "")
	for path, text := range files {
		testkit.Write(t, home, "repo/"+path, text)
	}
	cmd := exec.Command("bash", "-e", "-o", "pipefail", "-c", p.Command(home, nil, model))
	task := testkit.Write(t, home, "repo/a b/task", "")
	cmd.Dir = filepath.Dir(task)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TASK_PATH=" + task, "MODEL_NAME=" + model.Name}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return strings.Join(strings.Fields(strings.ReplaceAll(string(out), home+"/repo/", "")), " ")
}

func TestClaudeCodeImportsTheInstructions(t *testing.T) {
	for want, files := range map[string]testkit.Files{
		"":                                   nil,
		`@AGENTS.md @a\ b/AGENTS.md`:         {"AGENTS.md": "", "a b/AGENTS.md": ""},
		`@.claude/CLAUDE.md @a\ b/CLAUDE.md`: {"AGENTS.md": "", ".claude/CLAUDE.md": "", "a b/CLAUDE.md": ""},
	} {
		if got := started(t, "claude-code", gate.Model{}, files, "cat ~/.claude/CLAUDE.md"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestClaudeCodesAliasesMeanThePinnedModel(t *testing.T) {
	for _, c := range []struct{ url, name, want string }{
		{"https://api.anthropic.com", "claude-x", "claude-x claude-x"},
		{"https://gateway.example", "sonnet", "sonnet sonnet"},
		{"https://api.anthropic.com", "sonnet", ""},
	} {
		if got := started(t, "claude-code", gate.Model{BaseURL: c.url, Name: c.name}, nil, "echo $ANTHROPIC_DEFAULT_FABLE_MODEL $ANTHROPIC_DEFAULT_MODEL"); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestOpenCodeUsesResponsesForOpenAIsModels(t *testing.T) {
	for _, c := range []struct{ url, name, provider string }{
		{"https://api.openai.com/v1", "m", "openai"},
		{"https://r.openai.azure.com/openai/v1", "my-deployment", "openai"},
		{"https://r.services.ai.azure.com/openai/v1", "gpt-5.5", "openai"},
		{"https://r.services.ai.azure.com/openai/v1", "another-vendors", "gatekeeper"},
		{"http://127.0.0.1:11434/v1", "gpt-oss:20b", "gatekeeper"},
	} {
		if got := started(t, "opencode", gate.Model{API: gate.OpenAI, BaseURL: c.url, Name: c.name}, nil, "echo $3"); got != c.provider+"/"+c.name {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
