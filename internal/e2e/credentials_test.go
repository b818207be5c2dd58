//go:build linux

package e2e

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// vault is a project with a credential program. A value is the seed, which is
// only in the environment, and the id. Each live credential is a file in Dir.
type vault struct {
	*project
	Dir, seed string
	flag      string
}

// The files "before-mint", "after-mint" and "before-revoke" hold a test's own commands.
const vaultProgram = `#!/bin/sh
cd "$(dirname "$0")"
[ ! -e "before-$1" ] || . "./before-$1"
case $1 in
mint)
  test -s "$GATEKEEPER_HOME"/journal/*/"$2.json" || exit 9
  touch "live-$2"
  [ ! -e after-mint ] || . ./after-mint
  echo "$SEED-$2" ;;
revoke)
  case $(cat) in "$SEED-$2") echo known ;; "") echo lost ;; *) echo wrong ;; esac >>revoked
  rm -f "live-$2" ;;
esac
`

func newVault(t *testing.T, gates string) *vault {
	v := &vault{project: newProject(t, testkit.Files{"gate.hcl": gates}), Dir: t.TempDir(), seed: rand.Text()}
	program := testkit.Write(t, v.Dir, "my vault", vaultProgram)
	if err := os.Chmod(program, 0o755); err != nil {
		t.Fatal(err)
	}
	v.flag = "--credential=TOKEN=" + program
	v.Env = append(v.Env, "SEED="+v.seed, "TOKEN=long-lived")
	t.Cleanup(v.killReaper)
	return v
}

// tokenGate shows its token, and fails unless that was minted.
func tokenGate(name, then string) string {
	return `gate "` + name + `" {
  limits { wall_clock = "5m" }
  check "c" {
    secrets = ["TOKEN"]
    run     = ` + heredoc(`echo "got $TOKEN"; echo "$TOKEN" | grep -o 'credential-.*' | tr a-z A-Z | grep . && `+then) + `
  }
}
`
}

func (v *vault) killReaper() {
	for _, pid := range v.reapersOf("") {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		eventually(v.t, patience, "the reaper to die", func() bool { return commandLine(pid) == "" })
	}
}

func (v *vault) live() int {
	files, _ := filepath.Glob(filepath.Join(v.Dir, "live-*"))
	return len(files)
}

func (v *vault) holdsNoValue() {
	v.t.Helper()
	everywhere := hidingPlace{secrets: []string{v.seed}, read: filesSince(time.Time{}, filepath.Dir(v.Home))}
	if found := everywhere.search(); len(found) > 0 {
		v.t.Errorf("found %q", found)
	}
}

// allRevoked requires these revocations, each with the value "known" or "lost", and nothing left.
func (v *vault) allRevoked(want ...string) {
	v.t.Helper()
	eventually(v.t, patience, "an empty journal", func() bool {
		runs, _ := os.ReadDir(filepath.Join(v.stateDir(), "journal"))
		return len(runs) == 0
	})
	revoked, _ := os.ReadFile(filepath.Join(v.Dir, "revoked"))
	if got := strings.Fields(string(revoked)); v.live() > 0 || !slices.Equal(got, want) {
		v.t.Errorf("%d are live after the revocations %q, want %q", v.live(), got, want)
	}
	v.holdsNoValue()
}

func recordsRevocation(r *receipt.Result) bool {
	return slices.ContainsFunc(r.Teardown.Actions, func(a receipt.Action) bool { return a.What == "revoke credential TOKEN" && a.OK })
}

func TestEachGateGetsItsOwnCredentialWhichIsRevoked(t *testing.T) {
	t.Parallel()
	v := newVault(t, tokenGate("passes", "true")+tokenGate("fails", "false")+checkOnly(`test -z "$TOKEN"`))
	v.startApply(v.flag, "--credential=TYPO=true").exits(1).says("got ***", "CREDENTIAL-1", "CREDENTIAL-2", "--credential TYPO is not used")
	for name, want := range map[string]gate.Verdict{"passes": gate.Pass, "fails": gate.Fail, "g": gate.Pass} {
		if r := v.receipt(name); r.Verdict != want || recordsRevocation(r) != (name != "g") {
			t.Errorf("gate %s ended %s, with the teardown %+v", name, r.Verdict, r.Teardown)
		}
	}
	v.allRevoked("known", "known")
}

func TestACredentialIsRevokedHoweverApplyEnds(t *testing.T) {
	t.Parallel()
	killBoth := func(v *vault, apply *process) {
		v.killReaper()
		apply.signal(syscall.SIGKILL).wait()
	}
	for name, end := range map[string]func(*vault, *process){
		"Ctrl-C": func(v *vault, apply *process) {
			if r := apply.signal(syscall.SIGINT).ends(gate.Interrupted); !recordsRevocation(r) {
				v.t.Errorf("the teardown is %+v", r.Teardown)
			}
			v.allRevoked("known")
		},
		"SIGKILL": func(v *vault, apply *process) {
			v.holdsNoValue()
			apply.signal(syscall.SIGKILL).wait()
			v.allRevoked("known")
		},
		"destroy": func(v *vault, apply *process) {
			killBoth(v, apply)
			v.run("destroy").exits(0).says("revoked gatekeeper-")
			v.allRevoked("lost")
		},
		"destroy while it runs": func(v *vault, apply *process) {
			v.run("destroy", v.receipt("g").Run).exits(0)
			apply.ends(gate.Interrupted)
			v.allRevoked("lost", "known")
		},
		"gc": func(v *vault, apply *process) {
			v.run("gc").exits(2).says("nowhere to look") // a run that lives keeps its own
			killBoth(v, apply)
			v.run("gc", "--dry-run").exits(0).says("would revoke gatekeeper-")
			v.run("gc").exits(0).says("revoked gatekeeper-")
			v.allRevoked("lost")
		},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVault(t, tokenGate("g", "sleep 300"))
			end(v, v.startApply(v.flag).await("CREDENTIAL-1"))
		})
	}
}

func TestAFailedMintIsBlockedAndStillRevoked(t *testing.T) {
	t.Parallel()
	v := newVault(t, tokenGate("g", "true"))
	testkit.Write(t, v.Dir, "after-mint", `echo "lost the reply $SEED" >&2; exit 1`)
	if r := v.apply(v.flag).says("cannot mint TOKEN", "lost the reply").ends(gate.BadCredential); len(r.Steps) > 0 {
		t.Errorf("ran %+v", r.Steps)
	}
	v.allRevoked("lost")
}

func TestTheReaperEndsAMintThatHangs(t *testing.T) {
	t.Parallel()
	v := newVault(t, tokenGate("g", "true"))
	testkit.Write(t, v.Dir, "after-mint", `sleep 300 & echo $! >pid.new; mv pid.new pid; wait`)
	apply := v.startApply(v.flag)
	var pid int
	eventually(t, patience, "the program to hang", func() bool {
		written, _ := os.ReadFile(filepath.Join(v.Dir, "pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(written)))
		return pid != 0
	})
	apply.signal(syscall.SIGKILL).wait()
	v.allRevoked("lost")
	eventually(t, 10*time.Second, "the program to end", func() bool { return commandLine(pid) == "" })
}

func TestAFailedRevocationIsExit3(t *testing.T) {
	t.Parallel()
	v := newVault(t, tokenGate("g", "true"))
	outage := testkit.Write(t, v.Dir, "before-revoke", `echo "the vault is down" >&2; exit 1`)
	v.apply(v.flag).exits(3).says("credential TOKEN", "gatekeeper destroy", "the vault is down")
	v.run("publish", v.Out, "--branch", "b").exits(1).says("teardown was not confirmed")
	v.killReaper()
	v.run("destroy").exits(3).says("the vault is down")

	if err := os.Remove(outage); err != nil {
		t.Fatal(err)
	}
	entries, _ := filepath.Glob(filepath.Join(v.stateDir(), "journal/*/*.json"))
	for _, owner := range []struct{ uid, exit int }{{12345, 3}, {0, 0}} { // another user's entry runs no program
		if err := os.Chown(entries[0], owner.uid, 0); err != nil {
			t.Fatal(err)
		}
		v.run("destroy").exits(owner.exit)
	}
	v.allRevoked("lost")
}
