// Package local is the operator's own machine as a host.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/runnerbin"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner/sysview"
)

type machine struct{ sudo bool }

// Open returns the provider.
func Open(opts provider.Options) (provider.Provider, error) {
	return machine{sudo: opts.Sudo && os.Geteuid() != 0}, nil
}

func (m machine) Check(ctx context.Context, host gate.Host) (receipt.HostFacts, error) {
	if runtime.GOOS != "linux" {
		return m.Facts(), gate.Reasonf(gate.BadHost, "the local host needs Linux, and this is %s", runtime.GOOS).
			WithHint(`declare another host, such as: host "docker" "default" { image = "debian:13" }`)
	}
	for _, name := range host.Tools {
		if _, err := findTool(name); err != nil {
			return m.Facts(), err
		}
	}
	if m.sudo {
		if out, err := exec.CommandContext(ctx, "sudo", "-n", "-l", "--", executable()).CombinedOutput(); err != nil {
			return m.Facts(), gate.Reasonf(gate.BadHost, "--sudo cannot start the runner: %v: %s", err, strings.TrimSpace(string(out))).
				WithHint("gatekeeper never prompts: run sudo -v first, or set up passwordless sudo")
		}
	} else if os.Geteuid() != 0 {
		if _, _, err := sysview.SubordinateIDs(); err != nil {
			return m.Facts(), err
		}
	}
	return m.Facts(), nil
}

func executable() string {
	if path, err := os.Executable(); err == nil {
		return path
	}
	return os.Args[0]
}

func (m machine) Create(context.Context, provider.Request) (provider.Host, error) { return m, nil }

func (machine) Facts() receipt.HostFacts {
	return receipt.HostFacts{Provider: gate.Local, Isolation: gate.Namespaces, Arch: runtime.GOARCH}
}

func (m machine) Connect(context.Context) (io.ReadWriteCloser, error) {
	// The small runner starts faster, once for each room. Under sudo the program
	// is always gatekeeper itself, because a rule in sudoers may name it.
	argv := []string{"sudo", "-n", "--", executable()}
	if !m.sudo {
		argv = []string{cmp.Or(runnerbin.Small(runtime.GOARCH), executable())}
	}
	argv = append(argv, provider.RunnerCommand, provider.RunnerLocal)
	p := &process{cmd: exec.Command(argv[0], argv[1:]...), exited: make(chan struct{})}
	theirIn, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirIn.Close()
	out, theirOut, err := os.Pipe()
	if err != nil {
		in.Close()
		return nil, err
	}
	defer theirOut.Close()
	p.in = in
	p.out = out
	p.cmd.Stdin = theirIn
	p.cmd.Stdout = theirOut
	p.cmd.Stderr = &p.stderr
	p.cmd.Dir = "/"
	p.cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "USER=" + os.Getenv("USER"), "HOME=/"}
	// Ctrl-C is for the controller, which then tears down in order.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.cmd.Start(); err != nil {
		in.Close()
		out.Close()
		return nil, fmt.Errorf("start the runner: %w", err)
	}
	go func() {
		defer close(p.exited)
		p.err = p.cmd.Wait()
	}()
	return p, nil
}

// process is the stream to a runner that is this process's child.
type process struct {
	cmd     *exec.Cmd
	in, out *os.File
	stderr  strings.Builder
	exited  chan struct{}
	err     error
	closing sync.Once
}

func (p *process) Write(b []byte) (int, error) { return p.in.Write(b) }

func (p *process) Read(b []byte) (int, error) {
	n, err := p.out.Read(b)
	if err != nil && p.awaitExit() {
		if p.stderr.Len() > 0 {
			return n, errors.New(p.stderr.String())
		}
		if p.err != nil {
			return n, fmt.Errorf("the runner ended: %w", p.err)
		}
	}
	return n, err
}

func (p *process) awaitExit() bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(2 * time.Second):
		return false
	}
}

// Close ends the runner, so that none outlives a tidy run.
func (p *process) Close() error {
	p.closing.Do(func() {
		p.in.Close()
		p.out.Close()
		select {
		case <-p.exited:
			return
		default:
		}
		// A stopped process would never see its input end. This signal, unlike any
		// other, may also be sent to the processes that sudo made root's.
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGCONT)
		if !p.awaitExit() {
			// Only the outer process is killed. The one inside the view may still be cleaning up.
			_ = p.cmd.Process.Kill()
			p.awaitExit()
		}
	})
	return nil
}
