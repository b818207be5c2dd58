package hclconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
)

func TestLimitsOnResources(t *testing.T) {
	for _, c := range []struct {
		line    string
		want    gate.Resources
		mistake string
	}{
		{line: `memory = "4GiB"`, want: gate.Resources{Memory: 4 << 30}},
		{line: `memory = "1.5 GiB"`, want: gate.Resources{Memory: 1536 << 20}},
		{line: `cpus = 0.5`, want: gate.Resources{CPUs: 0.5}},
		{line: `processes = 512`, want: gate.Resources{Processes: 512}},
		{line: `memory = 4096`, mistake: "a size in MiB"},
		{line: `memory = "4GB"`, mistake: "a size in MiB"},
		{line: `memory = "0MiB"`, mistake: "from 8MiB to 64TiB"},
		{line: `cpus = 0`, mistake: "a number from 0.01"},
		{line: `cpus = "many"`, mistake: "a number from 0.01"},
		{line: `processes = 0`, mistake: "a whole number from 1"},
	} {
		path := filepath.Join(t.TempDir(), DefaultName)
		text := "gate \"g\" {\nlimits {\nwall_clock = \"1m\"\n" + c.line + "\n}\ncheck \"c\" { run = \"true\" }\n}\n"
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		file, err := Load(path, Options{})
		switch {
		case c.mistake != "" && (err == nil || !strings.Contains(err.Error(), c.mistake)), c.mistake == "" && err != nil:
			t.Errorf("%s: got %v", c.line, err)
		case c.mistake == "" && file.Gates[0].Limits.Resources != c.want:
			t.Errorf("%s: got %+v", c.line, file.Gates[0].Limits.Resources)
		}
	}
}
