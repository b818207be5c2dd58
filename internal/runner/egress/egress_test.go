package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"testing"

	"gatekeeper/internal/gate"
)

// paper is a network that dials nothing: every name resolves to addrs, and a
// connection is a pipe that echoes.
type paper struct {
	addrs            []string
	resolved, dialed []string
}

func (p *paper) network() Network {
	return Network{
		Resolve: func(_ context.Context, host string) (addrs []netip.Addr, _ error) {
			p.resolved = append(p.resolved, host)
			for _, addr := range p.addrs {
				addrs = append(addrs, netip.MustParseAddr(addr))
			}
			return addrs, nil
		},
		Dial: func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
			p.dialed = append(p.dialed, to.String())
			near, far := net.Pipe()
			go func() { _, _ = io.Copy(far, far) }()
			return near, nil
		},
		Own: func() []netip.Addr { return []netip.Addr{netip.MustParseAddr("198.51.100.7")} },
	}
}

func (p *paper) connect(t *testing.T, pattern, host string, port int) error {
	t.Helper()
	parsed, err := gate.ParseHostPattern(pattern)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := p.network().connect(t.Context(), []gate.HostPattern{parsed}, host, port, false)
	if err == nil {
		conn.Close()
	}
	return err
}

func TestWhatIsDialled(t *testing.T) {
	for _, c := range []struct {
		pattern, host string
		port          int
		addrs         []string
		want          string
	}{
		{"a.example", "a.example", 443, []string{"192.0.2.1"}, "[192.0.2.1:443]"},
		{"a.example", "a.example", 22, []string{"192.0.2.1"}, "[]"},
		{"a.example", "a.example", 80, []string{"10.0.0.1"}, "[10.0.0.1:80]"},
		{"a.example", "a.example", 80, []string{"169.254.169.254"}, "[]"},
		{"a.example", "a.example", 80, []string{"fe80::a9fe:a9fe%eth0"}, "[]"},
		{"a.example", "a.example", 80, []string{"::ffff:169.254.169.254"}, "[]"},
		{"a.example", "a.example", 80, []string{"64:ff9b::a9fe:a9fe"}, "[]"},
		{"a.example", "a.example", 80, []string{"0.0.0.0", "::", "224.0.0.1"}, "[]"},
		{"169.254.169.254", "169.254.169.254", 80, nil, "[]"},
		{"*.example", "a.example", 80, []string{"127.0.0.1", "::1", "10.0.0.1", "100.100.100.200", "fd00:ec2::254"}, "[]"},
		{"*", "a.example", 80, []string{"198.51.100.7"}, "[]"},
		{"*", "127.0.0.1", 80, nil, "[]"},
		{"*", "a.example", 80, []string{"10.0.0.1", "2001:db8::1", "192.0.2.1"}, "[192.0.2.1:80]"},
	} {
		p := &paper{addrs: c.addrs}
		err := p.connect(t, c.pattern, c.host, c.port)
		_, refused := errors.AsType[refusal](err)
		if got := fmt.Sprint(p.dialed); got != c.want || refused != (c.want == "[]") {
			t.Errorf("%+v: dialled %s, error %v", c, got, err)
		}
	}
}

func TestADeniedNameIsNotEvenLookedUp(t *testing.T) {
	p := &paper{addrs: []string{"192.0.2.1"}}
	if err := p.connect(t, "*.example", "secret.example.invalid", 443); err == nil || len(p.resolved) > 0 {
		t.Errorf("error %v, looked up %q", err, p.resolved)
	}
}

func TestAWildcardReachesNoPrivateAddressInAnySpelling(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		b := []byte{byte(random.Uint32()), byte(random.Uint32()), byte(random.Uint32())}
		v4 := []string{
			fmt.Sprintf("10.%d.%d.%d", b[0], b[1], b[2]), fmt.Sprintf("127.%d.%d.%d", b[0], b[1], b[2]),
			fmt.Sprintf("172.%d.%d.%d", 16+b[0]%16, b[1], b[2]), fmt.Sprintf("192.168.%d.%d", b[1], b[2]),
			fmt.Sprintf("169.254.%d.%d", b[1], b[2]), fmt.Sprintf("0.%d.%d.%d", b[0], b[1], b[2]),
		}[random.IntN(6)]
		p := &paper{addrs: []string{v4, "::ffff:" + v4, "64:ff9b::" + v4}}
		if err := p.connect(t, "*", "a.example", 443); err == nil || len(p.dialed) > 0 {
			t.Fatalf("dialled %q", p.dialed)
		}
	}
}

func TestTunnelsCloseWhenThePhaseChanges(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	attempts := make(chan gate.Connection, 2)
	proxy := Serve(listener, (&paper{addrs: []string{"192.0.2.1"}}).network(), func(c gate.Connection) { attempts <- c })
	defer proxy.Close()
	open := func(phase gate.Phase, hosts ...string) (int, *bufio.Reader) {
		if err := proxy.SetPhase(phase, hosts); err != nil {
			t.Fatal(err)
		}
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		fmt.Fprint(conn, "CONNECT A.Example.:443 HTTP/1.1\r\nHost: other.example\r\n\r\nearly\n")
		reader := bufio.NewReader(conn)
		response, err := http.ReadResponse(reader, &http.Request{Method: http.MethodConnect})
		if err != nil {
			t.Fatal(err)
		}
		return response.StatusCode, reader
	}

	status, tunnel := open(gate.PhaseSetup, "a.example")
	if echo, _ := tunnel.ReadString('\n'); status != http.StatusOK || echo != "early\n" || !(<-attempts).Allowed {
		t.Fatalf("status %d, echo %q", status, echo)
	}
	status, _ = open(gate.PhaseAgent, "b.example")
	if denied := <-attempts; status != http.StatusForbidden || denied.Fix != `network { agent = ["b.example", "a.example"] }` {
		t.Errorf("status %d, %+v", status, denied)
	}
	if _, err := tunnel.ReadByte(); err == nil {
		t.Error("the setup's tunnel is still open")
	}
}
