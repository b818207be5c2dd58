package sshhost

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/relay"
)

// Login is the kind of account that an operator has on a host, and its name.
type Login string

// The logins.
const (
	AsRoot   Login = "root"
	AsSudo   Login = "sudoer" // with passwordless sudo
	AsSubuid Login = "ranged" // with only a subuid range
	AsPlain  Login = "plain"  // with neither
)

var accounts = map[Login]string{
	AsRoot:   ":",
	AsSudo:   "useradd -m -p '*' -s /bin/bash sudoer; echo 'sudoer ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/sudoer",
	AsSubuid: "useradd -m -p '*' -s /bin/bash ranged; echo ranged:300000:65536 | tee /etc/subuid >/etc/subgid",
	AsPlain:  "useradd -m -p '*' -s /bin/bash plain; : | tee /etc/subuid >/etc/subgid",
}

// Host is a machine that an operator reaches as an ssh host.
type Host struct {
	*Machine
	// Config logs in with a key file, and knows the host by a known_hosts file.
	Config gate.Host
	// Key is the client's, and HostKey the host's.
	Key, HostKey Key
}

// Key is an ed25519 key pair.
type Key struct {
	ssh.Signer
	Private ed25519.PrivateKey
	PEM     string
	Line    string // the public key, as in authorized_keys
}

// NewKey makes a key.
func NewKey(t testing.TB) Key {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	must(t, err)
	line := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	return Key{signer, private, string(pem.EncodeToMemory(block)), line}
}

// Require stops a test that cannot start machines.
func Require(t testing.TB) {
	t.Helper()
	testkit.Root(t)
	testkit.Tool(t, "sshd", "openssh-server")
}

// Start starts a host that lasts as long as the test.
func Start(t testing.TB, login Login) *Host {
	t.Helper()
	Require(t)
	switch login {
	case AsSudo:
		testkit.Tool(t, "sudo", "sudo")
	case AsSubuid:
		testkit.Tool(t, "newuidmap", "uidmap")
	}
	m, err := create("")
	must(t, err)
	t.Cleanup(m.Stop)
	h := &Host{Machine: m, Key: NewKey(t), HostKey: NewKey(t), Config: gate.Host{
		Provider: catalog.SSH, Name: "test", BootTimeout: gate.DefaultBootTimeout,
		Address: FreeIP(), Port: 2222, User: string(login), IdentityFile: filepath.Join(t.TempDir(), "key"),
	}}
	must(t, os.WriteFile(h.Config.IdentityFile, []byte(h.Key.PEM), 0o600))
	h.writeKnownHosts(t)
	h.Must(t, accounts[login])
	must(t, m.serve(h.Address(), h.HostKey.PEM, h.Key.Line))
	return h
}

// Address returns the host's IP and port.
func (h *Host) Address() string {
	return net.JoinHostPort(h.Config.Address, strconv.Itoa(h.Config.Port))
}

// BehindRelay changes Config to reach the host through a relay.
func (h *Host) BehindRelay(t testing.TB) *relay.Relay {
	t.Helper()
	r, err := relay.Start(h.Config.Address+":0", h.Address(), 0)
	must(t, err)
	t.Cleanup(r.Close)
	h.Config.Port = r.Port()
	h.writeKnownHosts(t)
	return r
}

func (h *Host) writeKnownHosts(t testing.TB) {
	t.Helper()
	line := fmt.Sprintf("[%s]:%d %s\n", h.Config.Address, h.Config.Port, h.HostKey.Line)
	h.Config.KnownHostsFile = testkit.Write(t, t.TempDir(), "known_hosts", line)
}

// Block returns Config as a host block of that name, with any more lines.
func (h *Host) Block(name string, lines ...string) string {
	c := h.Config
	return fmt.Sprintf("host \"ssh\" %q {\n  address = %q\n  port = %d\n  user = %q\n  identity_file = %q\n  known_hosts_file = %q\n  %s\n}\n",
		name, c.Address, c.Port, c.User, c.IdentityFile, c.KnownHostsFile, strings.Join(lines, "\n  "))
}

// Must is [Machine.Run] for a script that has to succeed.
func (m *Machine) Must(t testing.TB, script string) string {
	t.Helper()
	out, err := m.Run(script)
	must(t, err)
	return out
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
