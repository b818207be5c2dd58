package sshconn

import (
	"net"
	"syscall"
)

// promptAcks makes conn acknowledge at once. Until a command starts, sshd holds
// a small packet back while another is unacknowledged, and a delayed
// acknowledgement would stall the login for 40 ms.
func promptAcks(conn *net.TCPConn) net.Conn {
	raw, err := conn.SyscallConn()
	if err != nil {
		return conn
	}
	return ackingConn{conn, raw}
}

type ackingConn struct {
	net.Conn
	raw syscall.RawConn
}

func (c ackingConn) Read(p []byte) (int, error) {
	// The kernel keeps clearing the option. Without it only time is lost.
	_ = c.raw.Control(func(fd uintptr) {
		_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1)
	})
	return c.Conn.Read(p)
}
