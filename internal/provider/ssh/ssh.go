// Package ssh provides hosts that the operator already reaches with ssh.
package ssh

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/semaphore"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/provider/runnerbin"
	"gatekeeper/internal/provider/sshconn"
	"gatekeeper/internal/receipt"
)

const (
	// maxLogins stays below the ten unfinished logins at which sshd starts to drop new ones.
	maxLogins = 8
	maxJumps  = 8
)

// Provider connects to existing hosts.
type Provider struct {
	opts   provider.Options
	logins *semaphore.Weighted

	mu     sync.Mutex
	routes map[string]*route // by the host's Ref
}

// Open is a [provider.Open].
func Open(opts provider.Options) (provider.Provider, error) {
	return &Provider{opts: opts, logins: semaphore.NewWeighted(maxLogins), routes: map[string]*route{}}, nil
}

// Check reads the SSH configuration, the keys and the known hosts. It does not connect.
func (p *Provider) Check(ctx context.Context, host gate.Host) (receipt.HostFacts, error) {
	r, err := p.routeTo(ctx, host)
	if err != nil {
		return receipt.HostFacts{}, err
	}
	facts := r.facts()
	if r.keys.empty() { // only a login can tell whether the host needs one
		facts.Warning = r.keys.none(r.settings)
	}
	return facts, nil
}

// Create implements [provider.Provider].
func (p *Provider) Create(ctx context.Context, req provider.Request) (provider.Host, error) {
	r, err := p.routeTo(ctx, req.Host)
	if err != nil {
		return nil, err
	}
	return &host{provider: p, route: r, facts: r.facts(), progress: req.Progress}, nil
}

// route is all that a login to one host takes.
type route struct {
	settings
	keys  *keyring
	trust trust
	via   *route // the jump before it
}

func (r *route) facts() receipt.HostFacts {
	return receipt.HostFacts{Provider: catalog.SSH, Isolation: gate.Namespaces, Address: r.hostname}
}

func (p *Provider) routeTo(ctx context.Context, host gate.Host) (r *route, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r = p.routes[host.Ref()]; r == nil {
		r, err = p.newRoute(ctx, host, 0)
		p.routes[host.Ref()] = r
	}
	return r, err
}

func (p *Provider) newRoute(ctx context.Context, host gate.Host, jumps int) (*route, error) {
	s, err := p.settingsOf(ctx, host)
	if err != nil {
		return nil, err
	}
	// The block's key is the target's only one, and a jump's first.
	if host.IdentityFile != "" && jumps == 0 {
		s.identityFiles, s.identitiesOnly = []string{host.IdentityFile}, true
	} else if host.IdentityFile != "" {
		s.identityFiles = append([]string{host.IdentityFile}, s.identityFiles...)
	}
	r := &route{settings: s, keys: newKeyring(s)}
	// Some hosts let a user in with no key, but the block's own key must be usable.
	if host.IdentityFile != "" && r.keys.empty() {
		return nil, r.keys.none(s)
	}
	if host.HostKey != "" {
		r.trust, err = pinned(s, host.HostKey)
	} else {
		r.trust, err = known(s)
	}
	if err != nil || s.jump == "" || s.jump == "none" {
		return r.unless(err)
	}
	if jumps == maxJumps {
		return nil, gate.Reasonf(gate.BadHost, "the jump hosts before %s go round in a circle", s.alias).
			WithHint("give the jump host itself \"ProxyJump none\" in ssh_config")
	}
	jump, err := lastJump(s.jump)
	if err != nil {
		return nil, err
	}
	jump.IdentityFile, jump.KnownHostsFile = host.IdentityFile, host.KnownHostsFile
	r.via, err = p.newRoute(ctx, jump, jumps+1)
	return r.unless(err)
}

func (r *route) unless(err error) (*route, error) {
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (r *route) dial(ctx context.Context) (*sshconn.Conn, error) {
	signers, done := r.keys.signers()
	defer done()
	defer context.AfterFunc(ctx, done)() // an agent may wait for a touch
	target := sshconn.Target{
		Address: r.address(), User: r.user,
		Signers: func() ([]ssh.Signer, error) { return signers, nil },
		HostKey: r.trust.check, HostKeyAlgorithms: r.trust.algorithms,
	}
	if r.via != nil {
		target.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			jump, err := r.via.dial(ctx)
			if err != nil {
				reason := gate.ReasonOf(err, gate.BadHost)
				reason.Message = "at the jump host " + r.via.alias + ": " + reason.Message
				return nil, inPlaceOf(err, reason)
			}
			return jump.Tunnel(ctx, address)
		}
	} else if r.proxyCommand != "" {
		target.Dial = func(ctx context.Context, _ string) (net.Conn, error) { return dialProxy(ctx, r.settings) }
	}
	conn, err := sshconn.Dial(ctx, target)
	if err == nil {
		return conn, nil
	}
	if reason, ok := errors.AsType[gate.Reason](err); ok {
		return nil, inPlaceOf(err, reason)
	}
	// The library has no types for these.
	if strings.Contains(err.Error(), "authentication failures") {
		return nil, gate.Reasonf(gate.BadHost, "%s refused the login as %s before all of %d keys had been tried", r.address(), r.user, len(signers)).
			WithHint("name the right one in identity_file; its .pub file selects it in ssh-agent")
	}
	if strings.Contains(err.Error(), "unable to authenticate") {
		if len(signers) == 0 {
			return nil, r.keys.none(r.settings)
		}
		var offered []string
		for _, signer := range signers {
			offered = append(offered, ssh.FingerprintSHA256(signer.PublicKey()))
		}
		return nil, gate.Reasonf(gate.BadHost, "%s refused the login as %s with %s", r.address(), r.user, strings.Join(offered, ", ")).
			WithHint("set user and identity_file, or add the key to that user's authorized_keys; passwords are never used")
	}
	return nil, inPlaceOf(err, gate.Reasonf(gate.BadHost, "cannot connect to %s: %v", r.address(), err).
		WithHint("see whether this gets in: ssh -p %s %s@%s", r.port, r.user, r.alias))
}

// inPlaceOf returns a reason that still shows whether err was a dropped connection.
func inPlaceOf(err error, reason gate.Reason) error {
	if errors.Is(err, provider.ErrDropped) {
		return provider.Mark(reason, provider.ErrDropped)
	}
	return reason
}

type host struct {
	provider *Provider
	route    *route
	facts    receipt.HostFacts
	progress func(string)
}

// Facts holds the architecture once Connect has returned.
func (h *host) Facts() receipt.HostFacts { return h.facts }

func (h *host) Connect(ctx context.Context) (io.ReadWriteCloser, error) {
	if err := h.provider.logins.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer h.provider.logins.Release(1)
	atHand := make(chan []*runnerbin.Binary, 1)
	go func() { atHand <- runnerbin.Installed() }() // This starts a program, so it overlaps the login.
	conn, err := h.route.dial(ctx)
	if err != nil {
		return nil, err
	}
	runners := sshconn.Runners{AtHand: <-atHand, Find: h.provider.opts.Runner, Progress: h.progress}
	stream, err := conn.Start(ctx, runners, provider.RunnerCommand, provider.RunnerView)
	if err != nil {
		conn.Close()
		reason := gate.ReasonOf(err, gate.BadHost)
		reason.Message = "cannot start the runner on " + h.route.address() + ": " + reason.Message
		return nil, inPlaceOf(err, reason)
	}
	if h.facts.Arch == "" { // Others may be reading the facts during a later connection.
		h.facts.Arch = stream.Arch
	}
	return stream, nil
}
