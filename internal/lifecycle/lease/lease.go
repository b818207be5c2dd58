package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/receipt"
)

// teardownTimeout is how long one process keeps trying to destroy one host.
const teardownTimeout = 2 * time.Minute

// Lease is the use of one host.
type Lease struct {
	Host    provider.Host // nil when Acquire failed
	Name    string
	Expires time.Time
	ReadyBy time.Time // the end of boot_timeout

	undo     *undo  // nil while there is nothing to destroy
	queue    *queue // set while the lease holds a place in it
	release  sync.Once
	teardown receipt.Teardown
}

// Acquire creates a host. The lease is never nil, and must be released even
// when there is an error. When the account's quota refuses the host, Acquire
// waits for another of this run's to be released, and fails only if there is none.
func (pool *Pool) Acquire(ctx context.Context, host gate.Host, progress func(string)) (*Lease, error) {
	l := &Lease{}
	if progress == nil {
		progress = func(string) {}
	}
	p, err := pool.open(host)
	if err != nil {
		return l, err
	}
	if _, err := pool.Check(ctx, host); err != nil {
		return l, err
	}
	req := provider.Request{Host: host, Progress: progress, Note: func(provider.Notes) error { return nil }}
	if d, ok := p.(provider.Disposable); ok {
		return l, pool.acquireDisposable(ctx, l, d, req)
	}
	req.Claim = pool.claim(l, host)
	return l, l.create(ctx, p, req)
}

func (pool *Pool) acquireDisposable(ctx context.Context, l *Lease, p provider.Disposable, req provider.Request) error {
	q, err := pool.queues.Get(ctx, place{req.Host.Provider, p.Account()}, func() (*queue, error) {
		pool.sweep(ctx, req.Host, req.Progress)
		return &queue{}, nil
	})
	if err != nil {
		return err
	}
	own, err := pool.journal()
	if err != nil {
		return err
	}
	ctx, cancel := own.untilStopped(ctx)
	defer cancel()

	onWait := func() { req.Progress("the account's quota is used up: waiting for another host of this run to go") }
	if err := q.enter(ctx, onWait); err != nil {
		return err
	}
	for {
		l.queue = q
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		mark := q.mark()
		req.Claim = pool.claim(l, req.Host)
		u := &undo{journal: own.journal, provider: p, entry: entry{journalFormat, req.Host.Provider, p.Account(), req.Claim}}
		if err := u.note(provider.Notes{}); err != nil {
			own.forget(l.Name)
			return err
		}
		l.undo = u
		req.Note = u.note
		err := l.create(ctx, p, req)
		if err == nil {
			l.Host = stoppableHost{l.Host, own.journal}
			return nil
		}
		if !errors.Is(err, provider.ErrQuota) || !u.run(ctx).Confirmed {
			return err
		}
		l.undo = nil
		l.queue = nil
		if err := q.refused(ctx, mark, err, onWait); err != nil {
			return err
		}
	}
}

// claim names a new host and starts its clocks.
func (pool *Pool) claim(l *Lease, host gate.Host) provider.Claim {
	now := time.Now()
	l.Name = fmt.Sprintf("%s%s-%d", provider.NamePrefix, pool.cfg.Run, pool.hosts.Add(1))
	l.ReadyBy = now.Add(host.BootTimeout.Std())
	// A label holds whole seconds.
	l.Expires = now.Add(host.MaxLifetime.Std() + time.Second - 1).Truncate(time.Second).UTC()
	return provider.Claim{Run: pool.cfg.Run, Name: l.Name, Expires: l.Expires}
}

func (l *Lease) create(ctx context.Context, p provider.Provider, req provider.Request) error {
	boot, cancel := context.WithDeadline(ctx, l.ReadyBy)
	defer cancel()
	host, err := p.Create(boot, req)
	switch {
	case err == nil:
		l.Host = host
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case boot.Err() != nil:
		return gate.Reasonf(gate.BadHost, "host %s was not created within its boot_timeout of %s: %v", req.Host.Ref(), req.Host.BootTimeout, err).
			WithHint("try again, or raise boot_timeout")
	}
	return err
}

// Release destroys the host, with a timeout of its own. What it cannot confirm
// stays in the journal. Every call returns the outcome of the first.
func (l *Lease) Release() receipt.Teardown {
	l.release.Do(func() {
		if l.queue != nil {
			defer l.queue.leave()
		}
		if l.undo == nil {
			l.teardown.Confirmed = true
			return
		}
		l.teardown = l.undo.run(context.Background())
	})
	return l.teardown
}

// undo is a journal entry that this process wrote and still updates.
type undo struct {
	journal  journal
	provider provider.Disposable

	mu    sync.Mutex
	entry entry
}

// note writes the entry first and looks for a stop second. "destroy RUN" does
// the reverse, so either it sees the call that is about to be sent, or the
// call is not sent.
func (u *undo) note(notes provider.Notes) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	before := u.entry.Claim.Notes.InFlight
	u.entry.Claim.Notes = notes
	err := u.journal.write(u.entry)
	if err != nil {
		err = fmt.Errorf("record %s in the journal: %w", u.entry.Claim.Name, err)
	} else if u.journal.stopped() {
		err = u.journal.stopReason()
	}
	if err != nil && !notes.InFlight.IsZero() {
		u.entry.Claim.Notes.InFlight = before // the call that it announced is not sent
	}
	return err
}

func (u *undo) run(ctx context.Context) receipt.Teardown {
	u.mu.Lock()
	e := u.entry
	u.mu.Unlock()
	teardown := destroy(ctx, u.provider, e.Claim)
	if teardown.Confirmed {
		u.journal.forget(e.Claim.Name)
	}
	return teardown
}

func destroy(ctx context.Context, p provider.Disposable, claim provider.Claim) receipt.Teardown {
	ctx, cancel := context.WithTimeout(ctx, teardownTimeout)
	defer cancel()
	return withLeftovers(p.Destroy(ctx, claim), "host "+claim.Name, destroyCommand(claim.Run))
}

func destroyCommand(run string) string { return "gatekeeper destroy " + run }

// withLeftovers makes a teardown that is not confirmed say what is left and what removes it.
func withLeftovers(t receipt.Teardown, what, remove string) receipt.Teardown {
	t.Confirmed = t.Confirmed && len(t.Left) == 0
	if !t.Confirmed && len(t.Left) == 0 {
		t.Left = []receipt.Left{{What: what}}
	}
	for i := range t.Left {
		t.Left[i].Remove = remove
	}
	return t
}
