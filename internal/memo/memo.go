// Package memo shares the result of slow work among those who need it.
package memo

import (
	"context"
	"sync"
)

// Map computes each key's value once, however many goroutines ask. An attempt
// that its caller cancelled does not count, so one gate cannot fail another.
type Map[K comparable, V any] struct {
	mu    sync.Mutex
	cells map[K]*cell[V]
}

type cell[V any] struct {
	turn  chan struct{}
	done  bool
	value V
	err   error
}

// Get returns the key's value, and calls compute if no call has yet.
func (m *Map[K, V]) Get(ctx context.Context, key K, compute func() (V, error)) (V, error) {
	m.mu.Lock()
	if m.cells == nil {
		m.cells = map[K]*cell[V]{}
	}
	c := m.cells[key]
	if c == nil {
		c = &cell[V]{turn: make(chan struct{}, 1)}
		m.cells[key] = c
	}
	m.mu.Unlock()

	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		var zero V
		return zero, ctx.Err()
	}
	if !c.done {
		c.value, c.err = compute()
		c.done = c.err == nil || ctx.Err() == nil
	}
	return c.value, c.err
}
