//go:build linux

package server

import (
	"context"
	"fmt"
	"sync"

	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner/account"
)

// tenant is a gate's user, and its rooms.
type tenant struct {
	*account.User
	leaving context.Context // ends its rooms
	evict   context.CancelFunc
	rooms   sync.WaitGroup
}

func (s *server) addUser(name string) error {
	user, err := account.Add(name)
	if err != nil {
		return err
	}
	t := &tenant{User: user}
	t.leaving, t.evict = context.WithCancel(context.Background())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users[name] = t
	return nil
}

// moveIn counts a room as the user's until leave is called. The context that it
// returns ends when the user is to be deleted.
func (s *server) moveIn(ctx context.Context, name string) (_ context.Context, _ *account.User, leave func(), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, ok := s.users[name]
	if !ok {
		return nil, nil, nil, fmt.Errorf("there is no user %s", name)
	}
	t.rooms.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(t.leaving, cancel)
	return ctx, t.User, func() {
		release()
		cancel()
		t.rooms.Done()
	}, nil
}

// deleteUser ends the user's rooms first: userdel refuses while a process lives.
func (s *server) deleteUser(name string) []receipt.Action {
	s.mu.Lock()
	t, ok := s.users[name]
	delete(s.users, name)
	s.mu.Unlock()
	if !ok {
		return nil
	}
	t.evict()
	t.rooms.Wait()
	return []receipt.Action{t.Delete()}
}
