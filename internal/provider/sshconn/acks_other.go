//go:build !linux

package sshconn

import "net"

func promptAcks(conn *net.TCPConn) net.Conn { return conn }
