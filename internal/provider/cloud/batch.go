package cloud

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// PollPace is the pace of a [Batch] that is polled: quick at first, and then
// once in two seconds, however many servers wait.
func PollPace() *rate.Limiter { return rate.NewLimiter(rate.Every(2*time.Second), 16) }

// Batch lets concurrent callers share one read of the API.
type Batch[T any] struct {
	Pace  *rate.Limiter
	Fetch func(ctx context.Context, ids []int64) (T, error)

	mu   sync.Mutex
	next *round[T] // has not begun
}

type round[T any] struct {
	ids   []int64
	done  chan struct{}
	value T
	err   error
}

// Get returns the result of a fetch that began after this call and was given
// these ids among others. Callers share the result, and must not change it.
func (b *Batch[T]) Get(ctx context.Context, ids ...int64) (T, error) {
	var none T
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	b.mu.Lock()
	if b.next == nil {
		b.next = &round[T]{done: make(chan struct{})}
		go b.run(b.next)
	}
	r := b.next
	r.ids = append(r.ids, ids...)
	b.mu.Unlock()
	select {
	case <-r.done:
		return r.value, r.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// run belongs to no caller, so that one who gives up does not fail the others.
// Each of its calls has a time-out.
func (b *Batch[T]) run(r *round[T]) {
	time.Sleep(b.Pace.Reserve().Delay())
	b.mu.Lock()
	b.next = nil
	b.mu.Unlock()
	r.value, r.err = b.Fetch(withPriority(context.Background(), prompt), r.ids)
	close(r.done)
}

// Cache remembers what was fetched without error, such as a price list.
type Cache[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

// Get returns the value for key, fetching it if no call has yet.
func (c *Cache[K, V]) Get(key K, fetch func() (V, error)) (V, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value, ok := c.values[key]; ok {
		return value, nil
	}
	value, err := fetch()
	if err == nil {
		if c.values == nil {
			c.values = map[K]V{}
		}
		c.values[key] = value
	}
	return value, err
}
