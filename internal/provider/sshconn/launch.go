package sshconn

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/runnerbin"
	"gatekeeper/internal/text"
)

//go:embed launch.sh
var launchScript string

const (
	marker = "gatekeeper-launch "
	// maxNoise is how much a login's start-up files may print.
	maxNoise = 1 << 20
	// elevate runs the script in $1 with the most privilege that takes no password.
	elevate = `script=$1; shift; ` +
		`if [ "$(id -u)" = 0 ]; then exec sh -c "$script" root "$@"; fi; ` +
		`if sudo -n sh -c : </dev/null >/dev/null 2>&1; then exec sudo -n sh -c "$script" root "$@"; fi; ` +
		`exec sh -c "$script" user "$@"`
)

// Runners says which runner a host gets.
type Runners struct {
	// AtHand are named in the first request. If the host has cached the one
	// that it needs, that request also starts it.
	AtHand []*runnerbin.Binary
	// Find returns the path of the runner for a GOARCH.
	Find func(ctx context.Context, arch string) (string, error)
	// Progress is told of an upload.
	Progress func(message string)
}

// Install puts the runner in the host's cache. The end of ctx closes the connection.
func (c *Conn) Install(ctx context.Context, runners Runners) error {
	s, err := c.Start(ctx, runners)
	if err != nil {
		return err
	}
	s.session.Close()
	return nil
}

// Start installs the runner and starts it with args, which must be plain
// words; ctx bounds only that. A [gate.Reason] is the host's fault, and any
// other error the connection's.
func (c *Conn) Start(ctx context.Context, runners Runners, args ...string) (*Stream, error) {
	defer c.wire.closeWith(ctx)()
	s, err := c.open(launchCommand(runners.AtHand, args))
	if err == nil {
		err = s.launch(ctx, runners)
	}
	if err != nil {
		return nil, c.wire.explain(err)
	}
	return s, nil
}

func launchCommand(atHand []*runnerbin.Binary, args []string) string {
	var script []string
	for line := range strings.Lines(launchScript) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			script = append(script, line)
		}
	}
	offers := ""
	for _, b := range atHand {
		offers += fmt.Sprintf("%s:%s:%d,", b.Arch, b.Name, b.Size)
	}
	return fmt.Sprintf("exec sh -c '%s' sh '%s' '%s' %s", elevate, strings.Join(script, " "), offers, strings.Join(args, " "))
}

// Stream is a running runner's standard input and output.
type Stream struct {
	// Arch is the host's, as GOARCH.
	Arch string

	conn    *Conn
	session *ssh.Session
	in      io.Writer
	out     *bufio.Reader
	stderr  text.Tail
	wait    func() error
}

func (c *Conn) open(command string) (*Stream, error) {
	session, err := c.client.NewSession()
	if err != nil {
		return nil, fmt.Errorf("open a session: %w", err)
	}
	s := &Stream{conn: c, session: session, wait: sync.OnceValue(session.Wait)}
	session.Stderr = &s.stderr
	// The pipes fail only on a session that has started.
	s.in, _ = session.StdinPipe()
	out, _ := session.StdoutPipe()
	s.out = bufio.NewReader(out)
	return s, session.Start(command)
}

// launch answers launch.sh until it has started the runner.
func (s *Stream) launch(ctx context.Context, runners Runners) error {
	var binary *runnerbin.Binary
	for {
		verb, detail, err := s.next()
		if err != nil {
			return err
		}
		switch {
		case verb == "ready":
			s.Arch = detail
			return nil
		case verb == "which":
			if binary, err = Runner(ctx, runners.Find, detail); err != nil {
				return err
			}
			// After a failed write, the next read says what went wrong.
			fmt.Fprintln(s.in, binary.Name, binary.Size)
		case verb == "send" && binary != nil:
			runners.Progress("uploading the runner")
			if err := s.upload(binary); err != nil {
				return gate.ReasonOf(err, gate.BadHost)
			}
		default:
			return s.refusal(verb, detail)
		}
	}
}

// Runner loads the runner that find names for a GOARCH.
func Runner(ctx context.Context, find func(context.Context, string) (string, error), arch string) (*runnerbin.Binary, error) {
	path, err := find(ctx, arch)
	if err != nil {
		return nil, gate.ReasonOf(err, gate.BadHost)
	}
	binary, err := runnerbin.Load(path)
	if err != nil {
		return nil, gate.ReasonOf(err, gate.BadHost)
	}
	return binary, nil
}

// next returns the script's next message, skipping whatever else is printed.
func (s *Stream) next() (verb, detail string, err error) {
	var noise text.Tail
	for total := 0; total < maxNoise; {
		line, err := s.out.ReadSlice('\n')
		if message, ok := strings.CutPrefix(string(line), marker); ok && err == nil {
			verb, detail, _ = strings.Cut(strings.TrimSpace(message), " ")
			return verb, detail, nil
		}
		n, _ := noise.Write(line)
		total += n
		if err == nil || errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if _, dropped := errors.AsType[*ssh.ExitMissingError](s.wait()); dropped {
			return "", "", provider.ErrDropped
		}
		return "", "", gate.Reasonf(gate.BadHost, "the login ended before the runner started%s", said(noise.String(), s.stderr.String())).
			WithHint("the user needs a shell that runs commands, and a cache folder that it can write")
	}
	return "", "", gate.Reasonf(gate.BadHost, "the login printed over 1 MiB and did not start the runner%s", said(noise.String())).
		WithHint("keep the user's start-up files quiet when there is no terminal")
}

func (s *Stream) refusal(verb, detail string) error {
	switch verb {
	case "unsupported":
		return gate.Reasonf(gate.BadHost, "there is no runner for %s", detail).WithHint("use a Linux host, amd64 or arm64")
	case "unsafe":
		return gate.Reasonf(gate.BadHost, "another user can write to the runner's cache %s", detail).
			WithHint("remove that folder on the host; gatekeeper makes it again")
	case "noexec":
		return gate.Reasonf(gate.BadHost, "programs cannot run from the runner's cache %s", detail).
			WithHint("make that folder a link to a private one on a file system without noexec")
	case "damaged":
		_ = s.wait() // for the rest of its standard error
		return gate.Reasonf(gate.BadHost, "the runner did not arrive intact in %s%s", detail, said(s.stderr.String())).
			WithHint("the host needs free space there, gzip and sha256sum")
	}
	return gate.Reasonf(gate.BadHost, "unexpected answer from the host: %q", verb)
}

// said formats output as the end of a message.
func said(outputs ...string) string {
	if text := strings.TrimSpace(strings.Join(outputs, "\n")); text != "" {
		return ": " + text
	}
	return ""
}

// Read returns [io.EOF] only after the runner has exited with 0.
func (s *Stream) Read(p []byte) (int, error) {
	n, err := s.out.Read(p)
	if err == nil {
		return n, nil
	}
	err = s.wait()
	if err == nil {
		return n, io.EOF
	}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return n, fmt.Errorf("the runner exited with %d%s", exit.ExitStatus(), said(s.stderr.String()))
	}
	return n, fmt.Errorf("%w%s", s.conn.wire.explain(provider.ErrDropped), said(s.stderr.String()))
}

func (s *Stream) Write(p []byte) (int, error) {
	n, err := s.in.Write(p)
	return n, s.conn.wire.explain(err)
}

// Close ends the connection, and so the runner's input.
func (s *Stream) Close() error { return s.conn.Close() }
