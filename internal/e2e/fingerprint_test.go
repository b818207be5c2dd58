//go:build linux

package e2e

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

func TestDriftFromTheBaselineFailsTheGate(t *testing.T) {
	gateWith := func(agent, rule string) string {
		return `gate "g" {
  task = "Edit a file."
  env { allow = ["DATABASE_URL"] }
  limits { wall_clock = "5m" }
  agent {
    run = ` + heredoc(traced+"; "+agent) + `
  }
  check "c" { run = "true" }
  policy { allowed_paths = ["go.sum", "a"] }
` + rule + "\n}"
	}
	const edit, rule = "echo 1 >a", `fingerprint { baseline = "baseline.txt" }`
	p := newProject(t, testkit.Files{"go.sum": "one\n", ".env.example": "OTHER=\n", "gate.hcl": gateWith(edit, "")})
	p.Env = append(p.Env, "DATABASE_URL=hunter2")
	p.apply().ends()
	room, local := p.evidence("g", receipt.FileProofFingerprint), p.run("fingerprint").exits(0).says("role=local", "DATABASE_URL").Output()
	for _, text := range []string{room, local, p.evidence("g", receipt.FileAgentFingerprint)} {
		if strings.Contains(text, "hunter2") || !strings.Contains(text, "lock_go.sum=") {
			t.Fatalf("a value, or no lock file, in:\n%s", text)
		}
	}
	proof := filepath.Join(p.Out, "g", receipt.FileProofFingerprint)
	mine := testkit.Write(t, p.Home, "mine.txt", strings.ReplaceAll(local, "\n", "\r\n"))
	p.run("fingerprint", "compare", mine, proof, "--require", "arch,lock_go.sum").exits(0).says("OK lock_go.sum=", "AGENT_ONLY_ENV_KEYS ", "LOCAL_ONLY_ENV_KEYS GATEKEEPER_HOME")
	p.run("fingerprint", "compare", mine, proof, "--require", "role").exits(1).says("DRIFT role: local=local agent=proof")
	p.run("fingerprint", "compare", mine, "absent.txt").exits(2)

	with := func(key, value string) string {
		return regexp.MustCompile(`(?m)^`+key+`=.*`).ReplaceAllString(room, key+"="+value)
	}
	template := "fingerprint {\n baseline = \"baseline.txt\"\n env_template = \".env.example\"\n}"
	for _, c := range []struct {
		gate, baseline, says string
		fails                bool
	}{
		{gateWith(edit, `fingerprint { baseline = "absent.txt" }`), room, "absent.txt is missing", true},
		{gateWith(edit, rule), with("python", "2.7.18"), "2.7.18 in the baseline", true},
		{gateWith(edit, rule), with("lock_go.sum", "00"), "lock_go.sum is", true},
		{gateWith("echo two >>go.sum", rule), with("kernel", "2.6"), "not required: kernel, lock_go.sum", false},
		{gateWith(edit, template), with("env_keys", "HOME"), "the gate uses DATABASE_URL", true},
		{gateWith(edit, template), room, "PASS", false},
	} {
		testkit.Commit(t, p.Dir, testkit.Files{"gate.hcl": c.gate, "baseline.txt": c.baseline})
		var codes []gate.Code
		if c.fails {
			codes = append(codes, gate.Drifted)
		}
		r := p.apply().says(c.says).ends(codes...)
		if python := slices.ContainsFunc(r.Drift, func(d receipt.Drift) bool { return d.Key == "python" && d.Required }); python != strings.Contains(c.says, "2.7") {
			t.Errorf("the receipt's drift is %+v", r.Drift)
		}
	}
}
