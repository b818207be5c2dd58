package vm

import (
	"context"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit/sshhost"
)

// options sends echo as the runner, so a stream holds the runner's arguments.
var options = provider.Options{Runner: func(context.Context, string) (string, error) { return "/bin/echo", nil }}

func identity(t *testing.T) *Identity {
	t.Helper()
	id, err := NewIdentity()
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func boot(t *testing.T, ip string, id *Identity, options ...sshhost.Option) *sshhost.Machine {
	t.Helper()
	m, err := sshhost.Boot(ip, id.UserData(time.Now().Add(time.Hour)), options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Stop)
	return m
}

func server(t *testing.T) (ip string, id *Identity) {
	t.Helper()
	t.Parallel()
	sshhost.Require(t)
	return sshhost.FreeIP(), identity(t)
}

// connect returns what the runner printed, or the error.
func connect(ctx context.Context, ip string, id *Identity) <-chan string {
	result := make(chan string, 1)
	go func() {
		stream, err := id.Host(receipt.HostFacts{Address: ip}, options, nil).Connect(ctx)
		if err != nil {
			result <- string(gate.ReasonOf(err, "").Code) + ": " + err.Error()
			return
		}
		defer stream.Close()
		out, _ := io.ReadAll(stream)
		result <- string(out)
	}()
	return result
}

func expect(t *testing.T, result <-chan string, parts ...string) {
	t.Helper()
	got := <-result
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("got %q, want %q in it", got, part)
		}
	}
}

func TestUserDataIsSmallASCIIWithTheDeadline(t *testing.T) {
	expires := time.Now().Add(time.Hour)
	data := identity(t).UserData(expires)
	if len(data) > 4<<10 || strings.ContainsFunc(data, func(r rune) bool { return r > unicode.MaxASCII }) {
		t.Errorf("not small and ASCII:\n%s", data)
	}
	if want := "$$(date +%%s) -lt " + strconv.FormatInt(expires.Unix(), 10) + " "; !strings.Contains(data, want) {
		t.Errorf("no %q in the user data", want)
	}
}

func TestConnectWaitsForSSH(t *testing.T) {
	ip, id := server(t)
	result := connect(t.Context(), ip, id)
	boot(t, ip, id, sshhost.CachedRunner("/bin/echo"))
	if got := <-result; got != "__runner\n" {
		t.Errorf("got %q", got)
	}
}

func TestRunnerStartsOnlyAfterCloudInit(t *testing.T) {
	ip, id := server(t)
	// It finishes well after the upload, with warnings.
	m := boot(t, ip, id, sshhost.CloudInit("until ls /var/cache/gatekeeper/runner-*; do sleep 0.05; done; sleep 0.5; touch /run/finished; exit 2"))
	expect(t, connect(t.Context(), ip, id), "__runner")
	if _, err := os.Stat(m.Root() + "/run/finished"); err != nil {
		t.Error("the runner started before cloud-init had finished")
	}
}

func TestFailedCloudInitIsBlockedWithItsLog(t *testing.T) {
	ip, id := server(t)
	boot(t, ip, id, sshhost.FailingCloudInit("growpart: no space"))
	expect(t, connect(t.Context(), ip, id), "host: cloud-init failed", "growpart: no space")
}

func TestHungCloudInitEndsWithTheContext(t *testing.T) {
	ip, id := server(t)
	m := boot(t, ip, id, sshhost.CloudInit("touch /run/asked; sleep 600"))
	ctx, cancel := context.WithCancel(t.Context())
	result := connect(ctx, ip, id)
	m.Must(t, "until [ -e /run/asked ]; do sleep 0.02; done")
	cancel()
	expect(t, result, "host: ", "cloud-init or the runner's upload did not finish")
}

func TestReusedAddressIsNeverTrusted(t *testing.T) {
	ip, id := server(t)
	// The address's last owner would even take this run's client key.
	previous := identity(t)
	previous.client = id.client
	old := boot(t, ip, previous)

	ctx, cancel := context.WithCancel(t.Context())
	result := connect(ctx, ip, id)
	old.Must(t, `until [ "$(grep -c preauth /var/log/sshd.log)" -ge 2 ] || grep -q Accepted /var/log/sshd.log; do sleep 0.02; done`)
	cancel()
	expect(t, result, "host: ", "its host key is SHA256:")

	result = connect(t.Context(), ip, id)
	if log := old.Must(t, "cat /var/log/sshd.log"); strings.Contains(log, "Accepted") {
		t.Errorf("logged in to the wrong server:\n%s", log)
	}
	old.Stop()
	boot(t, ip, id)
	expect(t, result, "__runner")
}
