package lease

import (
	"context"
	"slices"
	"sync"
)

// queue makes the creates that an account's quota refused wait for a host of
// this run to go. Each host that goes wakes one of them, to spare the API's
// rate limit. While anyone waits, someone holds a place.
type queue struct {
	mu      sync.Mutex
	holders int // hosts that exist or are being created
	freed   int // how many have been released
	waiting []chan struct{}
}

// enter takes a place, after those that already wait.
func (q *queue) enter(ctx context.Context, onWait func()) error {
	q.mu.Lock()
	if len(q.waiting) == 0 {
		q.holders++
		q.mu.Unlock()
		return nil
	}
	return q.wait(ctx, onWait)
}

// mark returns how many hosts have been released. The caller takes it before a
// create, so that refused can tell whether a host has gone since.
func (q *queue) mark() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.freed
}

// refused is called by a holder whose create hit the quota. It returns nil once
// another try may succeed. Otherwise the place is given up, and the error is
// ctx's, or quota when there is nothing to wait for.
func (q *queue) refused(ctx context.Context, mark int, quota error, onWait func()) error {
	q.mu.Lock()
	switch {
	case q.freed != mark:
		q.mu.Unlock()
		return nil
	case q.holders == 1:
		q.handOver()
		q.mu.Unlock()
		return quota
	}
	q.holders--
	return q.wait(ctx, onWait)
}

// leave gives up the place of a host that was released.
func (q *queue) leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.freed++
	q.handOver()
}

func (q *queue) handOver() {
	if len(q.waiting) == 0 {
		q.holders--
		return
	}
	close(q.waiting[0])
	q.waiting = q.waiting[1:]
}

// wait is called with mu held, and releases it.
func (q *queue) wait(ctx context.Context, onWait func()) error {
	turn := make(chan struct{})
	q.waiting = append(q.waiting, turn)
	q.mu.Unlock()
	onWait()
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.waiting, turn); i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	} else {
		q.handOver()
	}
	return context.Cause(ctx)
}
