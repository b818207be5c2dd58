//go:build linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// projectWithFix has a bug on main, and on the branch fix its repair with a new test.
func projectWithFix(t *testing.T) *project {
	p := newProject(t, testkit.Files{"double.sh": "echo $(($1 + 2))\n", "tests/two.sh": "test $(sh double.sh 2) = 4\n"})
	testkit.Git(t, p.Dir, "checkout", "-q", "-b", "fix")
	testkit.Commit(t, p.Dir, testkit.Files{"double.sh": "echo $(($1 * 2))\n", "tests/three.sh": "test $(sh double.sh 3) = 6\n"})
	testkit.Git(t, p.Dir, "checkout", "-q", "main")
	return p
}

// gateOfFix returns a gate that runs every test, which must fail first.
func gateOfFix(patch, redWith string) string {
	return `gate "g" {
		limits { wall_clock = "2m" }
		patch { ` + patch + ` }
		check "tests" {
			run        = "for t in tests/*; do sh $t; done"
			red_before = true
			` + redWith + `
		}
	}`
}

func TestExistingChangeGoesFromRedToGreen(t *testing.T) {
	t.Parallel()
	p := projectWithFix(t)
	want := testkit.Git(t, p.Dir, "diff", "--full-index", "main", "fix") + "\n"
	mail := testkit.Git(t, p.Dir, "format-patch", "--stdout", "main..fix")
	testkit.Write(t, p.Home, "from windows.patch", "\ufeff"+strings.ReplaceAll(mail, "\n", "\r\n"))
	testkit.Commit(t, p.Dir, testkit.Files{"later": "main has moved on"})

	for _, patch := range []string{`ref = "fix"`, `file = "../home/from windows.patch"`} {
		result := p.useGate(gateOfFix(patch, `red_with = ["tests/"]`)).apply().ends()
		if s := result.Steps; len(s) != 2 || s[0].Kind != gate.KindRed || s[0].ExitCode != 1 || s[1].Room != gate.ProofRoom || s[1].ExitCode != 0 {
			t.Errorf("with %s the steps are %+v", patch, s)
		}
		if diff := p.evidence("g", receipt.FilePatch); diff != want || !slices.Equal(result.Patch.Paths, []string{"double.sh", "tests/three.sh"}) {
			t.Errorf("with %s the patch of %q is\n%s\nwant\n%s", patch, result.Patch.Paths, diff, want)
		}
	}
}

func TestExistingChangeThatProvesNothing(t *testing.T) {
	t.Parallel()
	p := projectWithFix(t)
	for _, redWith := range []string{"", `red_with = ["*.sh"]`, `red_with = ["spec/"]`} { // without the test, with the fix, with nothing
		p.useGate(gateOfFix(`ref = "fix"`, redWith)).apply().ends(gate.NotRed)
	}
}

func TestExistingChangeThatCannotBeUsed(t *testing.T) {
	t.Parallel()
	p := projectWithFix(t)
	testkit.Write(t, p.Dir, "empty.diff", "")
	p.useGate(checkedGate(`patch { file = "empty.diff" }`, "true")).apply().ends(gate.NoChange)
	p.useGate(checkedGate(`patch { file = "missing.diff" }`, "true")).apply().says("missing.diff").ends(gate.BadSource)
	p.useGate(checkedGate(`patch { ref = "fxi" }`, "true")).apply().says(`"fxi"`).ends(gate.BadSource)
	p.useGate(checkedGate("patch { ref = \"fix\" }\nsource { exclude = [\"double.sh\"] }", "true")).apply().says("double.sh").ends(gate.UnportableChange)

	testkit.Write(t, p.Dir, "stale.diff", testkit.Git(t, p.Dir, "diff", "main", "fix"))
	testkit.Commit(t, p.Dir, testkit.Files{"double.sh": "echo rewritten\n"})
	for _, patch := range []string{`file = "stale.diff"`, `ref = "fix"`} {
		p.useGate(checkedGate("patch { "+patch+" }", "true")).apply().says("does not apply", "double.sh").ends(gate.PatchRejected)
	}
}
