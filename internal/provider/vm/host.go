package vm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sync/errgroup"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/runnerbin"
	"gatekeeper/internal/provider/sshconn"
	"gatekeeper/internal/receipt"
)

// The pause between attempts to log in grows from the first to the last.
const (
	firstPause = 20 * time.Millisecond
	lastPause  = time.Second
)

// Host returns the server at facts.Address that was given id's user data.
// facts.Arch is amd64 if it is not set.
func (id *Identity) Host(facts receipt.HostFacts, opts provider.Options, progress func(string)) provider.Host {
	if progress == nil {
		progress = func(string) {}
	}
	return &host{id: id, facts: facts, opts: opts, progress: progress}
}

type host struct {
	id       *Identity
	facts    receipt.HostFacts
	opts     provider.Options
	progress func(string)
	booted   bool // a runner has been started on it
}

func (h *host) Facts() receipt.HostFacts { return h.facts }

// Connect tries until ctx ends, the first time. While a server boots, its address
// may refuse, drop a login or still answer with another's key.
func (h *host) Connect(ctx context.Context) (io.ReadWriteCloser, error) {
	binary, err := sshconn.Runner(ctx, h.opts.Runner, cmp.Or(h.facts.Arch, "amd64"))
	if err != nil {
		return nil, err
	}
	go func() { _, _ = binary.Gzip() }() // while the server boots; the upload reports a failure
	runners := sshconn.Runners{AtHand: []*runnerbin.Binary{binary}, Find: h.opts.Runner, Progress: h.progress}
	if h.booted {
		return h.connectAgain(ctx, runners)
	}

	h.progress("waiting for SSH on " + h.facts.Address)
	var last error
	for pause := firstPause; ; pause = min(pause*3/2, lastPause) {
		stream, err := h.attempt(ctx, runners)
		if err == nil {
			h.booted = true
			return stream, nil
		}
		if _, final := errors.AsType[gate.Reason](err); final && ctx.Err() == nil {
			return nil, err
		}
		if last == nil || ctx.Err() == nil || errors.Is(err, errBooting) {
			last = err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, gate.Reasonf(gate.BadHost, "the server at %s did not become ready: %v", h.facts.Address, last).
				WithHint("check that the image has cloud-init and that ssh_from admits this machine, or raise boot_timeout")
		}
	}
}

func (h *host) connectAgain(ctx context.Context, runners sshconn.Runners) (io.ReadWriteCloser, error) {
	conn, err := h.dial(ctx)
	if err != nil {
		return nil, err
	}
	stream, err := conn.Start(ctx, runners, provider.RunnerCommand)
	if err != nil {
		conn.Close()
		return nil, err
	}
	return stream, nil
}

func (h *host) dial(ctx context.Context) (*sshconn.Conn, error) {
	return sshconn.Dial(ctx, sshconn.Target{
		Address:           net.JoinHostPort(h.facts.Address, "22"),
		User:              "root",
		Signers:           func() ([]ssh.Signer, error) { return []ssh.Signer{h.id.client}, nil },
		HostKey:           h.checkKey,
		HostKeyAlgorithms: []string{h.id.host.Type()},
	})
}

func (h *host) attempt(ctx context.Context, runners sshconn.Runners) (*sshconn.Stream, error) {
	conn, err := h.dial(ctx)
	if err != nil {
		return nil, err
	}
	h.progress("waiting for cloud-init")
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return conn.Install(groupCtx, runners) })
	group.Go(func() error { return awaitCloudInit(groupCtx, conn) })
	var stream *sshconn.Stream
	if err = group.Wait(); err == nil {
		stream, err = conn.Start(ctx, runners, provider.RunnerCommand)
	}
	if err != nil {
		conn.Close()
		if ctx.Err() != nil {
			err = errBooting
		}
	}
	return stream, err
}

var errBooting = errors.New("it took the login, but cloud-init or the runner's upload did not finish")

func (h *host) checkKey(_ string, _ net.Addr, key ssh.PublicKey) error {
	if !bytes.Equal(key.Marshal(), h.id.host.Marshal()) {
		return fmt.Errorf("its host key is %s, not the %s that this run gave it", ssh.FingerprintSHA256(key), ssh.FingerprintSHA256(h.id.host))
	}
	return nil
}

func awaitCloudInit(ctx context.Context, conn *sshconn.Conn) error {
	const recoverable = 2 // warnings, such as a deprecated key in the vendor's data
	code, _, err := conn.Run(ctx, "cloud-init status --wait")
	if err != nil || code == 0 || code == recoverable {
		return err
	}
	_, log, err := conn.Run(ctx, "exec 2>&1; cloud-init status --long; tail -n 15 /var/log/cloud-init-output.log")
	if err != nil {
		return err
	}
	return gate.Reasonf(gate.BadHost, "cloud-init failed on the server (exit %d):\n%s", code, log).
		WithHint("run it again, or try another image")
}
