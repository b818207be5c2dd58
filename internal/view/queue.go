package view

import (
	"context"
	"io"
	"os"
	"sync"
)

// Queue is a writer that never waits for its reader. A stopped terminal, a
// pager or a full pipe must not hold up a run, and least of all its teardown.
// It loses nothing itself: a view asks for [Queue.Backlog], and leaves out the
// output of steps while that is large.
type Queue struct {
	w io.Writer

	mu      sync.Mutex
	waiting [][]byte
	backlog int           // bytes that are waiting or being written
	empty   chan struct{} // closed once the backlog is written; nil while there is none
	err     error
	onError func(error)
}

// NewQueue returns a queue that writes to w.
func NewQueue(w io.Writer) *Queue { return &Queue{w: w} }

// Queues returns the queues of the standard output and the standard error.
// Where both are the same file they share one, which keeps their lines in order.
func Queues(stdout, stderr *os.File) (out, errs *Queue) {
	out = NewQueue(stdout)
	outInfo, _ := stdout.Stat()
	errInfo, _ := stderr.Stat()
	if os.SameFile(outInfo, errInfo) {
		return out, out
	}
	return out, NewQueue(stderr)
}

// OnError sets a function that is called when a write fails.
func (q *Queue) OnError(f func(error)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.onError = f
}

// Write queues a copy of p. It fails only if an earlier write has failed.
func (q *Queue) Write(p []byte) (int, error) {
	const chunk = 64 << 10
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.err != nil {
		return 0, q.err
	}
	if n := len(q.waiting); n == 0 || len(q.waiting[n-1]) >= chunk {
		q.waiting = append(q.waiting, nil)
	}
	last := &q.waiting[len(q.waiting)-1]
	*last = append(*last, p...)
	q.backlog += len(p)
	if q.empty == nil {
		q.empty = make(chan struct{})
		go q.drain()
	}
	return len(p), nil
}

func (q *Queue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 && q.err == nil {
		next := q.waiting[0]
		q.waiting[0] = nil
		q.waiting = q.waiting[1:]
		q.mu.Unlock()
		_, err := q.w.Write(next)
		q.mu.Lock()
		q.backlog -= len(next)
		q.err = err
	}
	if q.err != nil && q.onError != nil {
		q.onError(q.err)
	}
	q.waiting = nil
	q.backlog = 0
	close(q.empty)
	q.empty = nil
}

// Backlog is how many bytes the reader has yet to take.
func (q *Queue) Backlog() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.backlog
}

// Wait returns when the reader has taken everything, a write has failed or ctx has ended.
func (q *Queue) Wait(ctx context.Context) error {
	q.mu.Lock()
	empty := q.empty
	q.mu.Unlock()
	if empty != nil {
		select {
		case <-empty:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.err
}
