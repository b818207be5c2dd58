package sshconn

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/runnerbin"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/relay"
	"gatekeeper/internal/testkit/sshhost"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dial(t *testing.T, h *sshhost.Host) *Conn {
	t.Helper()
	conn, err := Dial(t.Context(), Target{
		Address: h.Address(), User: h.Config.User, HostKey: ssh.FixedHostKey(h.HostKey.PublicKey()),
		Signers: func() ([]ssh.Signer, error) { return []ssh.Signer{h.Key}, nil },
	})
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// sending makes an ordinary program the runner, and counts what it took.
type sending struct {
	Runners
	binary         *runnerbin.Binary
	finds, uploads int
}

func send(t *testing.T, path string) *sending {
	t.Helper()
	s := &sending{}
	s.Find = func(_ context.Context, arch string) (string, error) {
		if s.finds++; arch != runtime.GOARCH {
			return "", fmt.Errorf("no runner for %s", arch)
		}
		return path, nil
	}
	s.Progress = func(string) { s.uploads++ }
	var err error
	s.binary, err = runnerbin.Load(path)
	check(t, err)
	return s
}

// run returns the runner's output, or the error.
func (s *sending) run(t *testing.T, h *sshhost.Host, args ...string) string {
	t.Helper()
	stream, err := dial(t, h).Start(t.Context(), s.Runners, args...)
	if err != nil {
		return string(gate.ReasonOf(err, "transport").Code) + ": " + err.Error()
	}
	out, err := io.ReadAll(stream)
	if err != nil {
		return err.Error()
	}
	return string(out)
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func start(t *testing.T, login sshhost.Login) *sshhost.Host {
	t.Helper()
	t.Parallel()
	return sshhost.Start(t, login)
}

func TestRunnerHasTheMostPrivilegeOnOffer(t *testing.T) {
	for login, want := range map[sshhost.Login]string{sshhost.AsRoot: "root\n", sshhost.AsSudo: "root\n", sshhost.AsPlain: "plain\n"} {
		t.Run(string(login), func(t *testing.T) {
			h := start(t, login)
			expect(t, send(t, "/usr/bin/id").run(t, h, "-un"), want)
		})
	}
}

func TestCachedRunnerStartsWithOneRequest(t *testing.T) {
	h, s := start(t, sshhost.AsRoot), send(t, "/bin/echo")
	step := func(finds, uploads int) {
		t.Helper()
		s.finds, s.uploads = 0, 0
		expect(t, s.run(t, h, "hello"), "hello\n")
		if s.finds != finds || s.uploads != uploads {
			t.Errorf("%d questions and %d uploads, want %d and %d", s.finds, s.uploads, finds, uploads)
		}
	}
	step(1, 1)
	step(1, 0)
	s.AtHand = []*runnerbin.Binary{{Arch: "other", Name: "runner-other", Size: 1}, s.binary}
	step(0, 0)
	for _, damage := range []string{"truncate -s 100", "chown nobody", "chmod 777", "ln -sf /bin/echo"} {
		h.Must(t, damage+" /var/cache/gatekeeper/"+s.binary.Name)
		step(1, 1)
	}
}

func TestCacheKeepsThreeRunners(t *testing.T) {
	h, s := start(t, sshhost.AsRoot), send(t, "/bin/echo")
	h.Must(t, `mkdir -m 700 /var/cache/gatekeeper; cd /var/cache/gatekeeper; for n in 1 2 3; do touch -d "$n days ago" runner-$n part.$n; done`)
	expect(t, s.run(t, h, "hello"), "hello\n")
	expect(t, h.Must(t, "ls -t /var/cache/gatekeeper")+".", s.binary.Name+"\nrunner-1\nrunner-2.")
}

func TestCacheThatOthersCanWriteIsRefused(t *testing.T) {
	h, s := start(t, sshhost.AsRoot), send(t, "/bin/echo")
	expect(t, s.run(t, h, "hello"), "hello\n")
	for _, change := range []string{"chmod 770 .", "chmod 707 .", "chmod 700 .; chown nobody ."} {
		h.Must(t, "cd /var/cache/gatekeeper; "+change)
		expect(t, s.run(t, h, "hello"), "host: another user can write")
	}
}

// setNearLimit decides for the test whether its host is near. Such a test cannot be parallel.
func setNearLimit(t *testing.T, limit time.Duration) {
	before := nearLimit
	nearLimit = limit
	t.Cleanup(func() { nearLimit = before })
}

func TestOnlyAFarHostGetsTheRunnerCompressed(t *testing.T) {
	for limit, want := range map[time.Duration]string{time.Hour: "plain", -1: "compressed"} {
		setNearLimit(t, limit)
		h := sshhost.Start(t, sshhost.AsRoot)
		h.Must(t, `echo plain >/run/form; printf '#!/bin/sh\necho compressed >/run/form; exec /usr/bin/gzip "$@"' >/usr/local/bin/gzip; chmod +x /usr/local/bin/gzip`)
		expect(t, send(t, "/bin/bash").run(t, h, "--version"), "GNU bash")
		expect(t, h.Must(t, "cat /run/form"), want)
	}
}

func TestDamagedUploadIsNotKept(t *testing.T) {
	for damaging, limit := range map[string]time.Duration{"head": time.Hour, "gzip": -1} {
		setNearLimit(t, limit)
		h, s := sshhost.Start(t, sshhost.AsRoot), send(t, "/bin/bash")
		h.Must(t, fmt.Sprintf(`printf '#!/bin/sh\n/usr/bin/%s "$@" | tr e E' >/usr/local/bin/%[1]s; chmod +x /usr/local/bin/%[1]s`, damaging))
		expect(t, s.run(t, h, "hello"), "host: the runner did not arrive intact")
		expect(t, h.Must(t, "ls -A /var/cache/gatekeeper")+".", ".")

		h.Must(t, "rm /usr/local/bin/"+damaging+"; mount -t tmpfs -o size=4k,mode=700 full /var/cache/gatekeeper")
		if got := s.run(t, h, "hello"); !strings.Contains(got, "No space left") {
			t.Errorf("got %q from a full disk", got)
		}
		h.Must(t, "mount -o remount,size=9m,noexec /var/cache/gatekeeper")
		expect(t, s.run(t, h, "hello"), "host: programs cannot run")
	}
}

func TestArchitectureIsTheHosts(t *testing.T) {
	h, s := start(t, sshhost.AsRoot), send(t, "/bin/echo")
	s.AtHand = []*runnerbin.Binary{s.binary}
	expect(t, s.run(t, h, "hello"), "hello\n")
	other := map[string][2]string{"amd64": {"aarch64", "arm64"}, "arm64": {"x86_64", "amd64"}}[runtime.GOARCH]
	h.Must(t, `printf '#!/bin/sh\ncat /run/uname' >/usr/local/bin/uname; chmod +x /usr/local/bin/uname; echo Linux `+other[0]+` >/run/uname`)
	expect(t, s.run(t, h, "hello"), "host: no runner for "+other[1])
	h.Must(t, "echo Darwin arm64 >/run/uname")
	expect(t, s.run(t, h, "hello"), "host: there is no runner for Darwin arm64")
}

func TestAnyLoginShell(t *testing.T) {
	for _, shell := range []string{"dash", "bash", "zsh", "fish", "tcsh"} {
		t.Run(shell, func(t *testing.T) {
			h := start(t, sshhost.AsPlain)
			h.Must(t, "usermod -s "+testkit.Tool(t, shell, shell)+` plain; cd /home/plain; mkdir -p .config/fish; chown -R plain .
				echo 'seq 3000; echo oops >/dev/stderr; printf %9000s welcome' | tee .bashrc .zshenv .cshrc .config/fish/config.fish`)
			expect(t, send(t, "/bin/echo").run(t, h, "hello"), "hello\n")
		})
	}
}

func TestLoginThatRunsNoCommand(t *testing.T) {
	h, s := start(t, sshhost.AsPlain), send(t, "/bin/echo")
	h.Must(t, "echo yes >/home/plain/.bashrc")
	expect(t, s.run(t, h, "hello"), "host: the login printed over 1 MiB")
	h.Must(t, "usermod -s /usr/sbin/nologin plain")
	expect(t, s.run(t, h, "hello"), "host: the login ended before the runner started: This account")
}

func TestDeadRunnerLeavesItsLastWords(t *testing.T) {
	h := start(t, sshhost.AsRoot)
	if got := send(t, "/bin/cat").run(t, h, "/no/such/file"); !strings.Contains(got, "exited with 1") || !strings.Contains(got, "/no/such/file") {
		t.Errorf("got %q", got)
	}
}

// cat starts a runner that sends its input back, behind a relay.
func cat(t *testing.T, h *sshhost.Host) (*Stream, *relay.Relay) {
	t.Helper()
	r := h.BehindRelay(t)
	stream, err := dial(t, h).Start(t.Context(), send(t, "/bin/cat").Runners, "-")
	check(t, err)
	return stream, r
}

func TestStreamCarriesBytesUnchanged(t *testing.T) {
	stream, _ := cat(t, start(t, sshhost.AsSudo))
	self, err := os.Executable()
	check(t, err)
	sent, err := os.ReadFile(self)
	check(t, err)
	go func() { _, _ = stream.Write(sent) }()
	got := make([]byte, len(sent))
	if _, err := io.ReadFull(stream, got); err != nil || string(got) != string(sent) {
		t.Errorf("the bytes differ: %v", err)
	}
}

func TestCloseEndsTheRunner(t *testing.T) {
	h := start(t, sshhost.AsSudo)
	stream, _ := cat(t, h)
	go stream.Close()
	if _, err := io.ReadAll(stream); err == nil {
		t.Error("a closed stream ended as if the runner had finished")
	}
	h.Must(t, "while pgrep ^runner-; do sleep 0.02; done")
}

func TestDroppedConnectionIsNoCleanEnd(t *testing.T) {
	stream, r := cat(t, start(t, sshhost.AsRoot))
	r.Close()
	_, err := io.ReadAll(stream)
	expect(t, fmt.Sprint(err), "the connection dropped")
}

func TestIdleHostIsKeptAndSilentHostGivenUp(t *testing.T) {
	defer func(interval, limit time.Duration) { keepaliveInterval, silenceLimit = interval, limit }(keepaliveInterval, silenceLimit)
	keepaliveInterval, silenceLimit = 50*time.Millisecond, 2*time.Second
	stream, r := cat(t, sshhost.Start(t, sshhost.AsRoot))
	time.Sleep(silenceLimit + 200*time.Millisecond)
	fmt.Fprint(stream, "x")
	_, err := stream.Read(make([]byte, 1))
	check(t, err)

	r.Silence()
	_, err = io.ReadAll(stream)
	expect(t, fmt.Sprint(err), "the host sent nothing for 2s")
}
