package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"gatekeeper/internal/gate"
)

func TestFailuresAreTheAllowedDialsThatFailOrHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := Network{
			Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
				switch host {
				case "slow.test":
					time.Sleep(hangsAfter / 2)
					return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
				case "hangs.test", "earlier.test":
					<-ctx.Done()
				}
				return nil, errors.New("no such host")
			},
			Dial: func(context.Context, netip.AddrPort) (net.Conn, error) {
				conn, _ := net.Pipe()
				return conn, nil
			},
		}
		p := &Proxy{network: network, report: func(gate.Connection) {}, phase: &phase{end: func() {}}, watchers: map[*Failures]bool{}}
		if err := p.SetPhase(gate.PhaseSetup, []string{"slow.test", "hangs.test", "unknown.test", "earlier.test"}); err != nil {
			t.Fatal(err)
		}
		dial := func(host string) {
			go func() { _, _ = p.dial(t.Context(), host+":443", false) }()
			synctest.Wait()
		}
		dial("earlier.test")
		failures := p.WatchFailures()
		for _, host := range []string{"unknown.test", "unknown.test", "denied.test", "slow.test", "hangs.test"} {
			dial(host)
		}
		var got []string
		for _, c := range failures.Finish(t.Context()) {
			got = append(got, c.Host)
		}
		if want := []string{"unknown.test", "hangs.test"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
