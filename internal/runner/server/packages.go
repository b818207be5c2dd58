//go:build linux

package server

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"gatekeeper/internal/gate"
)

// missingEssentials returns the Debian packages of what the runner needs and the host lacks.
func missingEssentials() (packages []string) {
	for _, need := range [][2]string{{"bash", "bash"}, {"git", "git"}, {"useradd", "passwd"}} {
		if _, err := exec.LookPath(need[0]); err != nil {
			packages = append(packages, need[1])
		}
	}
	return packages
}

// runAsRoot runs a program on the host, outside any room.
func runAsRoot(ctx context.Context, log io.Writer, env []string, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = slices.Concat(os.Environ(), []string{"HOME=/root", "DEBIAN_FRONTEND=noninteractive", "LC_ALL=C.UTF-8"}, env)
	cmd.Dir = "/"
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 200 * time.Millisecond // a daemon that it started may hold its output
	if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Success() {
		return err
	}
	return nil
}

func (h *host) installPackages(ctx context.Context, log io.Writer, packages []string) error {
	if len(packages) == 0 || installed(ctx, packages) {
		return nil
	}
	if _, err := exec.LookPath("apt-get"); err != nil {
		return gate.Reasonf(gate.BadHost, "cannot install %s: the host has no apt-get", strings.Join(packages, ", ")).
			WithHint("use a Debian or Ubuntu image, or one that has them")
	}
	if err := h.apt(ctx, log, "update"); err != nil {
		if ctx.Err() != nil {
			return err
		}
		fmt.Fprintln(log, "gatekeeper: going on with the package lists as they are") // one dead source fails the whole update
	}
	return h.apt(ctx, log, append([]string{"install", "--yes", "--no-install-recommends", "--"}, packages...)...)
}

func installed(ctx context.Context, packages []string) bool {
	out, err := exec.CommandContext(ctx, "dpkg-query", append([]string{"--show", "--showformat=${db:Status-Status}\n", "--"}, packages...)...).Output()
	return err == nil && !slices.ContainsFunc(strings.Fields(string(out)), func(status string) bool { return status != "installed" })
}

// apt runs apt-get, again and again while a first boot's update holds one of its locks.
func (h *host) apt(ctx context.Context, log io.Writer, args ...string) error {
	env, options, done, err := h.out.forApt()
	if err != nil {
		return err
	}
	defer done()
	options = append(options, "--quiet", "-o", "Acquire::Retries=3", "-o", "Dpkg::Use-Pty=0")
	for {
		var said bytes.Buffer
		err := runAsRoot(ctx, io.MultiWriter(log, &said), env, "apt-get", slices.Concat(options, args)...)
		if err == nil {
			return nil
		}
		if !bytes.Contains(said.Bytes(), []byte("Could not get lock")) && !bytes.Contains(said.Bytes(), []byte("was locked by another process")) {
			return fmt.Errorf("apt-get %s: %w", args[0], err)
		}
		fmt.Fprintln(log, "gatekeeper: waiting for the package manager's lock")
		select {
		case <-ctx.Done():
			return fmt.Errorf("apt-get %s: the package manager stayed locked", args[0])
		case <-time.After(time.Second):
		}
	}
}
