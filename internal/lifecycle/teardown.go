package lifecycle

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/scratch"
)

const (
	// tidyTimeout bounds the runner's own clean-up, which may delete large trees.
	tidyTimeout = 5 * time.Minute
	// userdelTimeout bounds the wait for userdel. The host's own teardown follows either way.
	userdelTimeout = 20 * time.Second
	// reconnectTimeout bounds the second look at a host whose stream was lost.
	reconnectTimeout = 15 * time.Second
)

// destroyNow is a signal's teardown of a disposable host. A cancelled CI job
// has only seconds, so DELETE goes out first and tidiness second.
func (s *hostSession) destroyNow() {
	s.stopReconnecting()
	s.lease.Release()
	if s.client != nil {
		s.client.Close()
	}
}

// release ends a gate's use of the host. The function that it returns waits
// for the host's own teardown, which on a shared host follows its last gate.
func (s *hostSession) release(user string) (teardown func() receipt.Teardown) {
	actions := s.deleteUser(user)
	s.leave()
	return func() receipt.Teardown {
		<-s.gone
		t := s.teardown
		t.Actions = slices.Concat(actions, t.Actions)
		return t
	}
}

// deleteUser deletes one gate's user now, unless the runner's own clean-up is
// about to.
func (s *hostSession) deleteUser(name string) []receipt.Action {
	s.mu.Lock()
	added := s.users[name]
	s.mu.Unlock()
	if !added || !s.host.Shared && !catalog.Of(s.host).Disposable {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), userdelTimeout)
	defer cancel()
	actions, _ := s.client.DeleteUser(ctx, name) // if not, the user goes with the host
	return actions
}

// leave says that a gate is done with the host. The last to leave tears it down.
func (s *hostSession) leave() {
	s.mu.Lock()
	s.left++
	last := s.left == len(s.gates)
	s.mu.Unlock()
	if !last {
		return
	}
	defer close(s.gone)
	started := true
	s.starting.Do(func() { started = false })
	if !started {
		s.teardown.Confirmed = true
		return
	}
	s.abandon()
	<-s.connected
	if catalog.Of(s.host).Disposable {
		s.destroyNow()
	}
	<-s.ready
	s.teardown = s.lease.Release()
	s.share = s.splitBill()
	if !catalog.Of(s.host).Disposable && s.client != nil {
		s.teardown = s.tidy()
	}
}

// splitBill returns what each gate's share of the host has cost until now.
func (s *hostSession) splitBill() *receipt.HostCost {
	if s.lease.Host == nil {
		return nil
	}
	price := s.lease.Host.Facts().Price
	if price == nil {
		return nil
	}
	ordered := s.lease.Expires.Add(-s.host.MaxLifetime.Std() - time.Second) // the expiry is rounded up
	return new(price.Share(time.Since(ordered), len(s.gates)))
}

func (s *hostSession) cost() *receipt.HostCost { return s.share }

// tidy has the runner on a host that outlives the run remove what it made.
func (s *hostSession) tidy() receipt.Teardown {
	ctx, cancel := context.WithTimeout(context.Background(), tidyTimeout)
	defer cancel()
	actions, err := s.client.Finish(ctx)
	s.client.Close()
	t := receipt.Teardown{Actions: actions}
	if s.client.NeverStarted() || err == nil && !slices.ContainsFunc(actions, func(a receipt.Action) bool { return !a.OK }) {
		t.Confirmed = true
		return t
	}
	folder := path.Join(scratch.Parent(s.tempDir()), scratch.Name(scratch.Host, s.id()))
	action := receipt.Action{What: "end runner", OK: true, Detail: "the runner is gone, with its view, its user and " + folder}
	if err != nil {
		action.Detail += fmt.Sprintf("; it did not report its own clean-up: %v", err)
	}
	if err := s.evict(); err != nil {
		action.OK, action.Detail = false, err.Error()
		when := "once it finds the connection lost"
		if s.host.Reconnect > 0 {
			when = fmt.Sprintf("%s after it finds the connection lost", s.host.Reconnect)
		}
		t.Left = []receipt.Left{{
			What:   fmt.Sprintf("the runner on %s with its user and files (it removes them itself %s)", s.host.Ref(), when),
			ID:     folder,
			Remove: catalog.Of(s.host).CommandLine(s.host, fmt.Sprintf("sudo rm -rf %q", folder)),
		}}
	}
	t.Actions, t.Confirmed = append(t.Actions, action), action.OK
	return t
}

// evict starts a second runner to see the first one gone.
func (s *hostSession) evict() error {
	ctx, cancel := context.WithTimeout(context.Background(), reconnectTimeout)
	defer cancel()
	stream, err := s.lease.Host.Connect(ctx)
	if err != nil {
		return err
	}
	client, err := runner.NewClient(stream)
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Evict(ctx, wire.Evict{ID: s.id(), TempDir: s.tempDir()})
}
