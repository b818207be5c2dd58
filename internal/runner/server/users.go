//go:build linux

package server

import (
	"context"
	"fmt"
	"sync"

	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner/account"
)

// roomUser is a gate's user, and its rooms.
type roomUser struct {
	*account.User
	deleting context.Context // ends its rooms
	endRooms context.CancelFunc
	rooms    sync.WaitGroup
}

func (s *server) addUser(name string) error {
	user, err := account.Add(name)
	if err != nil {
		return err
	}
	u := &roomUser{User: user}
	u.deleting, u.endRooms = context.WithCancel(context.Background())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users[name] = u
	return nil
}

// holdUser counts a room as the user's until release is called. The context that it
// returns ends when the user is to be deleted.
func (s *server) holdUser(ctx context.Context, name string) (_ context.Context, _ *account.User, release func(), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u, ok := s.users[name]
	if !ok {
		return nil, nil, nil, fmt.Errorf("there is no user %s", name)
	}
	u.rooms.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(u.deleting, cancel)
	return ctx, u.User, func() {
		stop()
		cancel()
		u.rooms.Done()
	}, nil
}

// deleteUser ends the user's rooms first: userdel refuses while a process lives.
func (s *server) deleteUser(name string) []receipt.Action {
	s.mu.Lock()
	u, ok := s.users[name]
	delete(s.users, name)
	s.mu.Unlock()
	if !ok {
		return nil
	}
	u.endRooms()
	u.rooms.Wait()
	return []receipt.Action{u.Delete()}
}
