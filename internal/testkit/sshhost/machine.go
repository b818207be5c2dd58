// Package sshhost starts machines for tests. Each is a real sshd in namespaces
// of its own, on a copy-on-write view of this system that is held in memory. A
// machine shares this one's network, and ends with the test process. It needs root.
package sshhost

import (
	"bufio"
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"gatekeeper/internal/provider/runnerbin"
)

//go:embed init.sh
var initScript string

const systemPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Machine is a running host.
type Machine struct {
	Pid int // of its first process
	// Stop ends the machine and all in it, and may be called again.
	Stop func()

	input io.Writer
}

// Root returns the machine's file system as seen from outside. An absolute
// link below it leads out of the machine.
func (m *Machine) Root() string { return fmt.Sprintf("/proc/%d/root", m.Pid) }

// Command prepares a shell script to run as root inside the machine.
func (m *Machine) Command(script string) *exec.Cmd {
	cmd := exec.Command("nsenter", "-t", strconv.Itoa(m.Pid), "-m", "-p", "-u", "-i", "-r", "-w", "sh", "-ec", script)
	cmd.Env = []string{systemPath, "HOME=/root"}
	if _, err := os.Stat(m.Root() + mark); err != nil { // its pid may be another's by now
		cmd.Err = fmt.Errorf("the machine has stopped: %w", err)
	}
	return cmd
}

// mark is a file that only a machine has.
const mark = "/run/test-machine"

// Run runs a shell script as root inside the machine, and returns its trimmed output.
func (m *Machine) Run(script string) (string, error) {
	out, err := m.Command(script).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out)), err
}

// create makes a machine whose sshd has yet to start. The runner at the given
// path, if any, is in root's cache.
func create(runner string) (*Machine, error) {
	cmd := exec.Command("sh", "-c", initScript, "machine")
	if runner != "" {
		binary, err := runnerbin.Load(runner)
		if err != nil {
			return nil, err
		}
		cmd.Args = append(cmd.Args, runner, binary.Name)
	}
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = []string{systemPath}, &stderr, namespaces()
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start a machine: %w", err)
	}
	m := &Machine{Pid: cmd.Process.Pid, input: input, Stop: sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})}
	// Only this line proves that Root is no longer this system's.
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "mounted\n" {
		m.Stop()
		return nil, fmt.Errorf("make a machine's file system: %s", &stderr)
	}
	if err := m.write(file{mark, "", 0o644}); err != nil {
		m.Stop()
		return nil, err
	}
	return m, nil
}

// file is a file to put in a machine.
type file struct {
	path, text string
	mode       os.FileMode
}

func (m *Machine) write(files ...file) error {
	root, err := os.OpenRoot(m.Root())
	if err != nil {
		return err
	}
	defer root.Close()
	for _, f := range files {
		name := strings.TrimPrefix(f.path, "/")
		if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		_ = root.Remove(name) // it may be a link, or have another mode
		if err := root.WriteFile(name, []byte(f.text), f.mode); err != nil {
			return err
		}
	}
	return nil
}

// serve starts sshd on address, and returns once it listens.
func (m *Machine) serve(address, hostKey, authorizedKeys string) error {
	shadow, err := os.ReadFile(m.Root() + "/etc/shadow")
	if err != nil {
		return err
	}
	// An overlay does not show what is mounted on these.
	hosts, _ := os.ReadFile("/etc/hosts")
	resolver, _ := os.ReadFile("/etc/resolv.conf")
	err = m.write(
		file{"/etc/hosts", string(hosts), 0o644},
		file{"/etc/resolv.conf", string(resolver), 0o644},
		// sshd turns a locked account away.
		file{"/etc/shadow", regexp.MustCompile(`(?m)^root:[^:]*`).ReplaceAllString(string(shadow), "root:*"), 0o600},
		file{"/etc/ssh/ssh_host_ed25519_key", hostKey, 0o600},
		file{"/etc/ssh/authorized_keys", authorizedKeys + "\n", 0o644},
		file{"/etc/ssh/sshd_config", "ListenAddress " + address + "\n" + sshdConfig, 0o644},
	)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(m.input); err != nil {
		return err
	}
	var log []byte
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		log, _ = os.ReadFile(m.Root() + "/var/log/sshd.log")
		if bytes.Contains(log, []byte("Server listening")) {
			return nil
		}
		if bytes.Contains(log, []byte("Cannot bind")) || bytes.Contains(log, []byte("exiting")) {
			break
		}
	}
	return fmt.Errorf("sshd did not start on %s: %s", address, log)
}

const sshdConfig = `HostKey /etc/ssh/ssh_host_ed25519_key
AuthorizedKeysFile /etc/ssh/authorized_keys
AuthenticationMethods publickey
PidFile none
UsePAM no
MaxStartups 200
Subsystem sftp internal-sftp
`
