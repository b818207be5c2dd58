package ssh

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// proxyConn is the standard input and output of a ProxyCommand.
type proxyConn struct {
	net.Conn
	stop func() (stderr string)
}

func dialProxy(s settings) (net.Conn, error) {
	// They come from the gate file, and go into a shell command.
	for _, word := range []string{s.alias, s.hostname, s.user} {
		if strings.HasPrefix(word, "-") || strings.ContainsFunc(word, notInName) {
			return nil, fmt.Errorf("%q cannot be passed to a ProxyCommand", word)
		}
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer ours.Close()
	defer theirs.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	var stderr bytes.Buffer
	cmd := exec.Command("sh", "-c", "exec "+s.tokens().Replace(s.proxyCommand))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs, theirs, &stderr
	// A group of its own spares it the Ctrl-C after which the teardown still needs it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		conn.Close()
		return nil, err
	}
	return proxyConn{conn, sync.OnceValue(func() string {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		return strings.TrimSpace(stderr.String())
	})}, nil
}

func notInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-:@", r)
}

func socketPair() (a, b *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "proxy"), os.NewFile(uintptr(fds[1]), "proxy"), nil
}

func (c proxyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, c.explain(err)
}

func (c proxyConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	return n, c.explain(err)
}

func (c proxyConn) explain(err error) error {
	if err != nil && c.stop() != "" {
		return fmt.Errorf("the ProxyCommand ended: %s", c.stop())
	}
	return err
}

func (c proxyConn) Close() error {
	defer c.stop()
	return c.Conn.Close()
}
