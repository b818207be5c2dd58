// Package relay stands between a client and a server on loopback as a network
// would: it can be slow, go silent or break.
package relay

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Relay passes TCP connections on to one address.
type Relay struct {
	listener net.Listener
	silent   atomic.Bool

	mu    sync.Mutex
	conns []net.Conn
}

// Start relays from one address to another, adding a round-trip time. A new
// connection waits one round trip too, as for TCP's handshake.
func Start(from, to string, roundTrip time.Duration) (*Relay, error) {
	listener, err := net.Listen("tcp", from)
	if err != nil {
		return nil, err
	}
	r := &Relay{listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.serve(client, to, roundTrip)
		}
	}()
	return r, nil
}

// Port returns the port that clients connect to.
func (r *Relay) Port() int { return r.listener.Addr().(*net.TCPAddr).Port }

// Silence swallows everything from now on, and tells neither end of a close.
func (r *Relay) Silence() { r.silent.Store(true) }

// Close cuts every connection and stops listening.
func (r *Relay) Close() {
	r.listener.Close()
	r.Cut()
}

// Cut closes every connection, and goes on taking new ones.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
}

func (r *Relay) serve(client net.Conn, to string, roundTrip time.Duration) {
	time.Sleep(roundTrip)
	server, err := net.Dial("tcp", to)
	if err != nil {
		client.Close()
		return
	}
	r.mu.Lock()
	r.conns = append(r.conns, client, server)
	r.mu.Unlock()
	go r.carry(server, client, roundTrip/2)
	r.carry(client, server, roundTrip/2)
}

// carry delays each piece without holding up the next.
func (r *Relay) carry(to, from net.Conn, delay time.Duration) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1024)
	go func() {
		defer close(pieces)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			pieces <- piece{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	}()
	for p := range pieces {
		time.Sleep(time.Until(p.due))
		if !r.silent.Load() {
			_, _ = to.Write(p.data) // the other direction notices a broken end
		}
	}
	if !r.silent.Load() {
		_ = to.(*net.TCPConn).CloseWrite()
	}
}
