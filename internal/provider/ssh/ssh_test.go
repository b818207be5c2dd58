package ssh

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"
	"golang.org/x/sync/errgroup"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/sshhost"
)

// operator is a home and an environment from which to log in.
type operator struct {
	*testing.T
	env map[string]string
}

func newOperator(t *testing.T) operator {
	return operator{t, map[string]string{"HOME": filepath.Join(t.TempDir(), "Zoë K"), "USER": "root"}}
}

func (o operator) write(name, text string) string {
	return testkit.Write(o, o.env["HOME"], name, text)
}

// open sends echo as the runner, so a stream holds the runner's arguments.
func (o operator) open() provider.Provider {
	p, _ := Open(provider.Options{
		Getenv: func(name string) string { return o.env[name] },
		Runner: func(context.Context, string) (string, error) { return "/bin/echo", nil },
	})
	return p
}

func connect(ctx context.Context, p provider.Provider, config gate.Host) error {
	host, err := p.Create(ctx, provider.Request{Host: config, Progress: func(string) {}})
	if err != nil {
		return err
	}
	stream, err := host.Connect(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	if out, err := io.ReadAll(stream); err != nil || string(out) != "__runner --view\n" || host.Facts().Arch == "" {
		return fmt.Errorf("the runner said %q on %+v: %w", out, host.Facts(), err)
	}
	return nil
}

func (o operator) getsIn(config gate.Host) {
	o.Helper()
	if err := connect(o.Context(), o.open(), config); err != nil {
		o.Errorf("%v\nhint: %s", err, gate.ReasonOf(err, "").Hint)
	}
}

func (o operator) isBlocked(config gate.Host, parts ...string) (hint string) {
	o.Helper()
	err := connect(o.Context(), o.open(), config)
	if err == nil {
		o.Fatalf("got in, want %q", parts)
	}
	reason := gate.ReasonOf(err, "")
	for _, part := range parts {
		if reason.Code != gate.BadHost || !strings.Contains(reason.Message+reason.Hint, part) {
			o.Errorf("got %#v, want %q in it", reason, part)
		}
	}
	return reason.Hint
}

func (o operator) startAgent(keys ...sshhost.Key) {
	ring := agent.NewKeyring()
	for _, key := range keys {
		if err := ring.Add(agent.AddedKey{PrivateKey: key.Private}); err != nil {
			o.Fatal(err)
		}
	}
	o.env["SSH_AUTH_SOCK"] = filepath.Join(o.TempDir(), "s")
	listener, err := net.Listen("unix", o.env["SSH_AUTH_SOCK"])
	if err != nil {
		o.Fatal(err)
	}
	o.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(ring, conn) }()
		}
	}()
}

func knownLine(h *sshhost.Host) string {
	return knownhosts.Normalize(h.Address()) + " " + h.HostKey.Line + "\n"
}

func TestHostKeys(t *testing.T) {
	t.Parallel()
	h, o, other := sshhost.Start(t, sshhost.AsRoot), newOperator(t), sshhost.NewKey(t)
	fingerprint, name := ssh.FingerprintSHA256(h.HostKey.PublicKey()), knownhosts.Normalize(h.Address())
	withFile := func(text string) gate.Host {
		c := h.Config
		c.KnownHostsFile = o.write("known hosts", text)
		return c
	}
	withKey := func(key string) gate.Host {
		c := h.Config // whose file knows the host
		c.HostKey = key
		return c
	}

	o.write(".ssh/config", "StrictHostKeyChecking no\n")
	empty := withFile("")
	unknown := o.isBlocked(empty, "is not known", fingerprint)
	if text, _ := os.ReadFile(empty.KnownHostsFile); len(text) > 0 {
		t.Errorf("known_hosts was written: %s", text)
	}
	o.isBlocked(withFile(name+" "+other.Line), "has changed", fingerprint, strings.TrimSpace(knownLine(h)))
	o.isBlocked(withFile(knownLine(h)+"@revoked * "+h.HostKey.Line), "revoked")
	o.isBlocked(withKey(other.Line), "has changed", fingerprint, h.HostKey.Line)
	o.isBlocked(withKey(ssh.FingerprintSHA256(other.PublicKey())), "has changed")
	o.isBlocked(withKey("secret"), "not a public key")
	if log := h.Must(t, "cat /var/log/sshd.log"); strings.Contains(log, "Accepted") {
		t.Errorf("logged in to a host that is not trusted:\n%s", log)
	}

	_, suggested, _ := strings.Cut(unknown, "\n")
	o.getsIn(withFile(suggested))
	o.getsIn(withFile(knownhosts.HashHostname(name) + " " + h.HostKey.Line))
	o.getsIn(withFile("\ufeff" + name + " " + h.HostKey.Line + " a long comment\r\n# note\r\nold 1024 35 1234\r\nbroken"))
	o.getsIn(withKey(h.HostKey.Line + " root@host\n"))
	o.getsIn(withKey(fingerprint))
}

func TestKeys(t *testing.T) {
	t.Parallel()
	h, o := sshhost.Start(t, sshhost.AsRoot), newOperator(t)
	withFile := func(text string) gate.Host {
		c := h.Config
		c.IdentityFile = o.write("key", text)
		return c
	}
	block, err := ssh.MarshalPrivateKeyWithPassphrase(h.Key.Private, "", []byte("open sesame"))
	if err != nil {
		t.Fatal(err)
	}
	locked, noFile, missing, stranger := string(pem.EncodeToMemory(block)), h.Config, h.Config, sshhost.NewKey(t)
	noFile.IdentityFile, missing.IdentityFile = "", "/no/such/key"

	o.getsIn(withFile("\ufeff" + strings.ReplaceAll(strings.TrimSpace(h.Key.PEM), "\n", "\r\n")))
	o.isBlocked(withFile(locked), "needs a passphrase", "ssh-add")
	o.isBlocked(withFile("PuTTY-User-Key-File-3"), "not a usable private key")
	o.isBlocked(withFile(stranger.PEM), "refused the login as root", ssh.FingerprintSHA256(stranger.PublicKey()))
	o.isBlocked(missing, "/no/such/key")
	o.isBlocked(noFile, "there is no key")

	o.startAgent(stranger, h.Key)
	o.getsIn(noFile)
	o.getsIn(withFile(locked))
	o.getsIn(withFile(h.Key.Line))
	o.isBlocked(withFile(stranger.PEM), "refused the login") // identity_file is the only key
}

func TestCertificates(t *testing.T) {
	t.Parallel()
	h, o, key := sshhost.Start(t, sshhost.AsRoot), newOperator(t), sshhost.NewKey(t)
	h.Must(t, "sed -i 's/^/cert-authority /' /etc/ssh/authorized_keys")
	certificate := &ssh.Certificate{Key: key.PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{"root"}, ValidBefore: ssh.CertTimeInfinity}
	if err := certificate.SignCert(strings.NewReader(strings.Repeat("n", 64)), h.Key); err != nil {
		t.Fatal(err)
	}
	h.Config.IdentityFile = o.write("key", key.PEM)
	o.isBlocked(h.Config, "refused the login")
	o.write("key-cert.pub", keyLine(certificate))
	o.getsIn(h.Config)
}

func TestConfigAliasesAndJumps(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "ssh", "openssh-client")
	h, bastion, o := sshhost.Start(t, sshhost.AsSudo), sshhost.Start(t, sshhost.AsRoot), newOperator(t)
	o.write(".ssh/sudoer.key", h.Key.PEM)
	known := o.write(".ssh/known hosts", knownLine(bastion)+"builder "+h.HostKey.Line)
	o.write(".ssh/config", fmt.Sprintf(`
Host bastion
  HostName %s
  User root
  IdentityFile %s
Host jumped
  ProxyJump bastion
Host proxied
  ProxyCommand ssh -F none -i %[2]s -o UserKnownHostsFile=%s -o BatchMode=yes -p 2222 -W %%h:%%p root@%[1]s
Host broken
  ProxyCommand sh -c 'echo token expired >&2'
Host circle
  ProxyJump round
Host round
  ProxyJump circle
Match originalhost *,!bastion exec true
  HostName %[4]s
  User sudoer
  HostKeyAlias builder
  IdentityFile ~/.ssh/%%r.key
Host *
  Port 2222
  ForwardAgent yes
  UserKnownHostsFile "%s"
`, bastion.Config.Address, bastion.Config.IdentityFile, bastion.Config.KnownHostsFile, h.Config.Address, known))
	o.startAgent()
	h.Must(t, `echo 'echo "${SSH_AUTH_SOCK-}" >>~/agents' >/home/sudoer/.bashrc`)

	o.getsIn(gate.Host{Address: "direct"})
	o.getsIn(gate.Host{Address: "jumped"})
	o.getsIn(gate.Host{Address: "direct", Jump: "bastion,root@bastion:2222"})
	o.getsIn(gate.Host{Address: "proxied"})
	if got := bastion.Must(t, "grep -c Accepted /var/log/sshd.log"); got != "4" {
		t.Errorf("the jump host saw %s logins, want 4", got)
	}
	if got := h.Must(t, "wc -c </home/sudoer/agents"); got != "4" {
		t.Errorf("want four logins with no forwarded agent, got %s", h.Must(t, "cat /home/sudoer/agents"))
	}
	o.isBlocked(gate.Host{Address: "direct", User: "stranger", IdentityFile: h.Config.IdentityFile}, "refused the login as stranger")
	o.isBlocked(gate.Host{Address: "broken"}, "token expired")
	o.isBlocked(gate.Host{Address: "proxied", User: "a*b", IdentityFile: h.Config.IdentityFile}, "cannot be passed")
	o.isBlocked(gate.Host{Address: "circle"}, "circle")
	o.isBlocked(gate.Host{Address: "direct", Jump: "a:b"}, "cannot read the jump host")
	// A jump host's key is checked as strictly.
	o.isBlocked(gate.Host{Address: "jumped", KnownHostsFile: os.DevNull, HostKey: h.HostKey.Line}, bastion.Address()+" is not known")

	o.write(".ssh/config", "Hots direct\n")
	o.isBlocked(gate.Host{Address: "direct"}, "hots")
}

func TestWithoutTheSSHCommand(t *testing.T) {
	h, o := sshhost.Start(t, sshhost.AsPlain), newOperator(t)
	o.write(".ssh/id_ed25519", h.Key.PEM)
	o.write(".ssh/known_hosts", knownLine(h))
	t.Setenv("PATH", t.TempDir())
	o.getsIn(gate.Host{Address: "plain@" + h.Config.Address, Port: h.Config.Port})
}

func TestStoppedHostIsBlocked(t *testing.T) {
	t.Parallel()
	h := sshhost.Start(t, sshhost.AsRoot)
	h.Stop()
	newOperator(t).isBlocked(h.Config, "cannot connect to "+h.Address(), "refused")
}

func TestManyGatesStayBelowMaxStartups(t *testing.T) {
	t.Parallel()
	h := sshhost.Start(t, sshhost.AsRoot)
	h.Must(t, `sed -i 's/^MaxStartups.*/MaxStartups 10/' /etc/ssh/sshd_config; pkill -HUP -P 1 -x sshd
		until [ "$(grep -c listening /var/log/sshd.log)" = 2 ]; do sleep 0.02; done`)
	p := newOperator(t).open()
	var group errgroup.Group
	for range 24 {
		group.Go(func() error { return connect(t.Context(), p, h.Config) })
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}
}
