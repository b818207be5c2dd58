package lease

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/receipt"
)

const (
	// leftoverTimeout is how long other runs' leftovers may hold up an apply.
	leftoverTimeout = 30 * time.Second
	// maxDestroys is how many hosts of a journal are destroyed at once.
	maxDestroys = 64
)

// Outcome is what became of one host or credential in the journal.
type Outcome struct {
	Run, Name  string
	Credential bool
	receipt.Teardown
	Hint string // what must change before another try can succeed
}

// Destruction is what [Pool.Destroy] found and did.
type Destruction struct {
	Hosts []Outcome
	Live  []string // runs whose process lives
}

// Destroy tears down what the journal holds of the runs whose process is gone.
// Given a run, it tears down only that one, and stops it if it lives.
func (pool *Pool) Destroy(ctx context.Context, run string) (Destruction, error) {
	all, err := journals(pool.cfg.Home)
	if err != nil {
		return Destruction{}, err
	}
	if run != "" {
		only, err := journalOf(pool.cfg.Home, run)
		if err != nil {
			return Destruction{}, err
		}
		all = slices.DeleteFunc(all, func(j journal) bool { return j != only })
	}
	var d Destruction
	var due []journal
	for _, j := range all {
		live, err := j.live()
		if err != nil {
			d.Hosts = append(d.Hosts, unreadable(j, err))
			continue
		}
		if live {
			d.Live = append(d.Live, j.run())
			if run == "" {
				continue
			}
			if err := j.stop(); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return d, fmt.Errorf("stop run %s: %w", run, err)
			}
		}
		due = append(due, j)
	}
	d.Hosts = append(d.Hosts, pool.finish(ctx, due, run != "" && len(d.Live) > 0)...)
	return d, nil
}

// FinishOld tears down what the journal holds of runs whose process is gone,
// and warns of what it did and could not do.
func (pool *Pool) FinishOld(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, leftoverTimeout)
	defer cancel()
	d, err := pool.Destroy(ctx, "")
	if err != nil {
		pool.cfg.Warn(gate.ReasonOf(err, gate.Leftover))
	}
	for _, o := range d.Hosts {
		kind := "host"
		if o.Credential {
			kind = "credential"
		}
		if o.Confirmed {
			pool.cfg.Warn(gate.Reasonf(gate.LeftoverRemoved, "%s %s, which an earlier run left, is now gone", kind, o.Name))
		} else {
			pool.cfg.Warn(gate.Reasonf(gate.Leftover, "%s %s of an earlier run may still exist: %s", kind, o.Name, Why(o.Teardown)).
				WithHint("run: %s", destroyCommand(o.Run)))
		}
	}
}

// finish destroys the hosts of some journals. It leaves the entries of a live
// run in place, because that run may be about to add to them.
func (pool *Pool) finish(ctx context.Context, due []journal, live bool) []Outcome {
	var slots []*Outcome
	var group errgroup.Group
	group.SetLimit(maxDestroys)
	for _, j := range due {
		names, err := j.names()
		if err != nil {
			slots = append(slots, new(unreadable(j, err)))
		}
		for _, name := range names {
			slot := new(Outcome)
			slots = append(slots, slot)
			group.Go(func() error {
				if *slot = pool.finishEntry(ctx, j, name); slot.Confirmed && !live {
					j.forget(name)
				}
				return nil
			})
		}
	}
	_ = group.Wait() // none returns an error
	if !live {
		for _, j := range due {
			j.removeIfEmpty()
		}
	}
	outcomes := make([]Outcome, len(slots))
	for i, slot := range slots {
		outcomes[i] = *slot
	}
	return outcomes
}

func (pool *Pool) finishEntry(ctx context.Context, j journal, name string) Outcome {
	if j.isCredential(name) {
		return pool.finishCredential(ctx, j, name)
	}
	e, err := j.read(name)
	if errors.Is(err, fs.ErrNotExist) { // another process has just confirmed it as deleted
		return Outcome{Run: j.run(), Name: name, Teardown: receipt.Teardown{Confirmed: true}}
	}
	at := place{e.Provider, e.Account}
	lastResort := fmt.Sprintf("once the host has expired, %q deletes it; then remove %s", at.gcCommand(), j.path(name+entrySuffix))
	if err != nil {
		o := unconfirmed(j, name, "read the journal", err)
		o.Hint = lastResort
		return o
	}
	p, err := pool.openDisposable(at.host())
	if err == nil && !replacedToken(ctx, p, e) {
		err = sameAccount(e.Account, p.Account(), lastResort)
	}
	if err != nil {
		return unconfirmed(j, name, "reach "+e.Provider, err, e.Claim.Notes.Made...)
	}
	return Outcome{Run: j.run(), Name: name, Teardown: destroy(ctx, p, e.Claim)}
}

// replacedToken reports whether the token has changed but the project has not.
// The proof is that the new token can see something that the entry's create made.
func replacedToken(ctx context.Context, p provider.Disposable, e entry) bool {
	if now := p.Account(); now == e.Account || now.Endpoint != e.Account.Endpoint {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, leftoverTimeout)
	defer cancel()
	listed, _ := p.List(ctx) // what cannot be seen proves nothing
	return slices.ContainsFunc(listed, func(r provider.Resource) bool {
		return r.Run == e.Claim.Run && (r.Name == e.Claim.Name || strings.HasPrefix(r.Name, e.Claim.Name+"-"))
	})
}

// sameAccount refuses another endpoint or token. The host would not be found
// there, and would wrongly be confirmed as deleted.
func sameAccount(then, now provider.Account, lastResort string) error {
	switch {
	case then.Endpoint != now.Endpoint:
		return gate.Reasonf(gate.BadHost, "the host was created at %s, not at %s", then.Endpoint, now.Endpoint).
			WithHint("set the endpoint as it was for that run. Or, %s", lastResort)
	case then != now:
		return gate.Reasonf(gate.BadHost, "the host was created with another token, whose project this one may not see").
			WithHint("set the token that the run had. Or, %s", lastResort)
	}
	return nil
}

// unreadable is the outcome of a run whose journal cannot be opened.
func unreadable(j journal, err error) Outcome {
	return unconfirmed(j, provider.NamePrefix+j.run()+"-*", "read the journal", err)
}

// unconfirmed is the outcome of a host that could not even be looked for.
func unconfirmed(j journal, name, what string, err error, made ...provider.Resource) Outcome {
	t := receipt.Teardown{Actions: []receipt.Action{{What: what, Detail: err.Error()}}}
	for _, r := range made {
		t.Left = append(t.Left, receipt.Left{What: r.Kind + " " + r.Name, ID: r.ID})
	}
	return Outcome{
		Run: j.run(), Name: name, Hint: gate.ReasonOf(err, gate.BadHost).Hint,
		Teardown: withLeftovers(t, "host "+name, destroyCommand(j.run())),
	}
}

// Why says in one line what kept a teardown from being confirmed.
func Why(t receipt.Teardown) string {
	var failed []string
	for _, a := range t.Actions {
		if !a.OK {
			failed = append(failed, strings.TrimSuffix(a.What+": "+a.Detail, ": "))
		}
	}
	if len(failed) == 0 {
		return "it was not seen to be gone"
	}
	return strings.Join(slices.Compact(failed), "; ")
}
