//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// roomProbe fails unless the room that it runs in is as the docs describe it.
const roomProbe = `set -x
test "$(id -un)" = agentgate; test "$(id -u)" != 0; test "$(id -G)" = "$(id -g)"
test "$(grep -c '^Cap.*0000000000000000$' /proc/self/status)" = 5
grep -q '^NoNewPrivs:.1' /proc/self/status; grep -q '^Seccomp:.2' /proc/self/status
test "$(grep -c : /proc/net/dev)" -ge 1; test "$(wc -l </proc/net/route)" -le 1
test "$(compgen -e | sort | xargs)" = "CHANGED_FILES GATE_BASE_SHA HOME LANG PATH PWD SHLVL TZ USER"
test ! -t 0; test ! -t 1; test -z "$(cat)"
test "$(ls /proc/self/fd | xargs)" = "0 1 2 3"
for dir in . ~ /tmp /var/tmp /dev/shm /run; do touch "$dir/mine"; done
echo out >/dev/stdout; getent ahostsv4 localhost
for dir in / /etc /usr /opt /home /var /root /dev /opt/agent-gate; do
  if touch "$dir/mine" 2>/tmp/why; then exit 1; fi
  grep -q 'Read-only file system' /tmp/why
done
test "$(ls -A /var | xargs)" = "run tmp"; test "$(ls -A /home)" = agentgate; test -z "$(ls -A /root)"
test ! -r /etc/shadow; test ! -r /proc/1/environ
if sudo -n true; then exit 1; fi
git commit -q --allow-empty -m 'an agent may commit'`

func TestARoomIsAsDescribed(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": coldGate("", roomProbe)})
	p.apply().ends()
}

func TestARoomHasNoKeyringOrVsock(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "perl", "perl-base")
	// Making the socket sends nothing. 38 is ENOSYS, which only the filter gives.
	p := newProject(t, testkit.Files{"gate.hcl": coldGate("", `
keyctl=$([ "$(uname -m)" = x86_64 ] && echo 250 || echo 219)
perl -e 'exit 1 if socket(S, 40, 1, 0) or $! != 38; exit 2 if syscall($ARGV[0]+0, 0, -4, 0) != -1 or $! != 38; socket(T, 2, 1, 0) or exit 3' $keyctl`)})
	p.apply().ends()
}

func TestSetupHandsOverAndAStepEndsWithItsCommand(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": coldGate(`
  setup "daemon" {
    run = `+heredoc(`(while echo chatter; do sleep 0.01; done) &
printf 'DAEMON=%s\r\n\n# note\nURL=a=b c' $! >>"$GATE_ENV"`)+`
  }`, `sleep 0.3; kill -0 "$DAEMON"; test "$URL" = 'a=b c'; test -z "${GATE_ENV-}"`)})
	p.apply().ends()

	testkit.Commit(t, p.Dir, testkit.Files{"gate.hcl": coldGate(`setup "s" { run = "echo 'export A=1' >>$GATE_ENV" }`, "true")})
	p.apply().says("line 1 is not KEY=value").ends(gate.SetupFailed)
}

func TestEachPhaseReachesOnlyItsOwnHosts(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "curl", "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
	defer server.Close()
	address := server.Listener.Addr().String()
	_, port, _ := strings.Cut(address, ":")
	get := "curl -fsS --noproxy '' " + server.URL
	p := newProject(t, testkit.Files{"gate.hcl": coldGate(fmt.Sprintf(`
  network {
    setup = [%q]
    check = ["*:%s"]
  }
  setup "fetch" { run = "%s && %s --proxytunnel" }`, address, port, get, get), get)})
	result := p.apply().says(fmt.Sprintf(`check = ["*:%s", %q]`, port, address)).ends(gate.CheckFailed)
	if log := p.evidence("g", "logs/proof-setup-fetch.log"); log != "reachedreached" {
		t.Errorf("setup's log: %q", log)
	}
	network := p.evidence("g", receipt.FileNetwork)
	if strings.Count(network, `"allowed":true`) != 2 || len(result.Denied) != 1 || result.Denied[0].Phase != gate.PhaseCheck {
		t.Errorf("denied %+v\n%s", result.Denied, network)
	}
}

func TestAPhaseWithNoHostsStillNamesWhatWasWanted(t *testing.T) {
	t.Parallel()
	p := newProject(t, testkit.Files{"gate.hcl": coldGate("", "getent ahostsv4 registry.example.invalid")})
	p.apply().says(`check = ["registry.example.invalid"]`).ends(gate.CheckFailed)
}

func TestARepositoryInTheSystemsFoldersIsHiddenToo(t *testing.T) {
	t.Parallel()
	// /opt is replaced, and the repository put in it, in a private mount namespace only.
	p := newProject(t, testkit.Files{"gate.hcl": coldGate("", "test -e /opt/other/file; test ! -e /opt/app/untracked")})
	cmd := p.command()
	cmd.Path, cmd.Args = testkit.Tool(t, "unshare", "util-linux"), []string{"unshare", "--mount", "--propagation", "private", "bash", "-ec", `
exec 3<"$0"; mount -t tmpfs tmpfs /opt; cat <&3 >/opt/gatekeeper; chmod +x /opt/gatekeeper
cp -r . /opt/app; chmod 755 /opt/app; mkdir /opt/other; touch /opt/app/untracked /opt/other/file
exec /opt/gatekeeper apply /opt/app --out "$1"`, cmd.Path, p.Out}
	p.launch(cmd).ends()
}
