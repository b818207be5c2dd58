package broker

import (
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// maxConns bounds the memory that an agent's idle connections can take.
const maxConns = 256

// Serve answers requests on a connection from the agent, until either closes
// or the broker does.
func (b *Broker) Serve(conn net.Conn) {
	select {
	case b.conns <- struct{}{}:
		defer func() { <-b.conns }()
	default:
		conn.Close()
		return
	}
	only := &onlyConn{Conn: conn, closed: make(chan struct{})}
	go func() {
		select {
		case <-b.closed:
			only.Close()
		case <-only.closed:
		}
	}()
	server := http.Server{Handler: b, MaxHeaderBytes: 64 << 10, ErrorLog: log.New(io.Discard, "", 0)}
	_ = server.Serve(only) // ends with the connection
}

// onlyConn is a connection, and a listener that accepts it once.
type onlyConn struct {
	net.Conn
	accepted bool
	closing  sync.Once
	closed   chan struct{}
}

func (c *onlyConn) Accept() (net.Conn, error) {
	if c.accepted {
		<-c.closed
		return nil, net.ErrClosed
	}
	c.accepted = true
	return c, nil
}

func (c *onlyConn) Addr() net.Addr { return c.LocalAddr() }

func (c *onlyConn) Close() (err error) {
	c.closing.Do(func() {
		close(c.closed)
		_ = c.SetDeadline(time.Now()) // closing a relayed stream ends only its writes
		err = c.Conn.Close()
	})
	return err
}
