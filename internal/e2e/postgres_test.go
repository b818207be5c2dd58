//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/testkit"
)

func TestPostgresExample(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "pg_ctlcluster", "postgresql") // or the example would download it
	p := newProject(t, nil)
	if err := os.CopyFS(p.Dir, os.DirFS(filepath.Join(testkit.ModuleRoot(t), "examples/postgres"))); err != nil {
		t.Fatal(err)
	}
	testkit.Commit(t, p.Dir, nil)
	if log := p.logOfKind(p.apply().ends(), gate.KindCheck); !strings.Contains(log, "the overlapping booking was refused") {
		t.Errorf("the check says:\n%s", log)
	}

	testkit.Commit(t, p.Dir, testkit.Files{"schema.sql": "CREATE TABLE booking (room integer, during daterange);\n"})
	p.apply().says("room 1 was booked twice").ends(gate.CheckFailed)
}
