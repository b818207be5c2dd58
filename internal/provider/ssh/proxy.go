package ssh

import (
	"bytes"
	"context"
	"errors"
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

// checkNames is for the names that come from the gate file and go into a command.
func (s settings) checkNames(command string) error {
	for _, word := range []string{s.alias, s.hostname, s.user} {
		if strings.HasPrefix(word, "-") || strings.ContainsFunc(word, notInName) {
			return fmt.Errorf("%q cannot be passed to a %s", word, command)
		}
	}
	return nil
}

func dialProxy(ctx context.Context, s settings) (net.Conn, error) {
	if err := s.checkNames("ProxyCommand"); err != nil {
		return nil, err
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
	proxy := proxyConn{conn, sync.OnceValue(func() string {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		return strings.TrimSpace(stderr.String())
	})}
	if !s.proxyPassesSocket {
		return proxy, nil
	}
	theirs.Close() // so that the read ends if the command does
	defer proxy.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	passed, err := receiveSocket(conn.(*net.UnixConn))
	return passed, proxy.explain(err)
}

// receiveSocket takes the connection that a ProxyCommand hands over.
func receiveSocket(from *net.UnixConn) (net.Conn, error) {
	control := make([]byte, syscall.CmsgSpace(4))
	_, size, _, _, err := from.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	var fds []int
	if messages, _ := syscall.ParseSocketControlMessage(control[:size]); len(messages) > 0 {
		fds, _ = syscall.ParseUnixRights(&messages[0])
	}
	if len(fds) == 0 {
		return nil, errors.New("the ProxyCommand passed no connection, though ProxyUseFdpass is set")
	}
	file := os.NewFile(uintptr(fds[0]), "proxy")
	defer file.Close()
	return net.FileConn(file)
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
