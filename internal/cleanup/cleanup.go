// Package cleanup decides where destroy and gc look for what earlier runs left,
// and reports what became of it.
package cleanup

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/lifecycle/lease"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
)

// Destruction is what destroy found and did.
type Destruction struct {
	lease.Destruction
	NoToken   []string // the clouds that were not searched
	SearchErr error    // why a cloud that has a token could not be searched
}

// Confirmed reports whether every host that was found is gone.
func (d Destruction) Confirmed() bool {
	return !slices.ContainsFunc(d.Hosts, func(h lease.Outcome) bool { return !h.Confirmed })
}

// Destroy tears down what the journal holds of a run, or of every run whose
// process is gone. A named run that the journal does not know is looked for in
// each cloud. A signal does not cut a teardown short.
func Destroy(ctx context.Context, pool *lease.Pool, run string) (d Destruction, err error) {
	ctx = context.WithoutCancel(ctx)
	d.Destruction, err = pool.Destroy(ctx, run)
	if err != nil || run == "" || len(d.Hosts)+len(d.Live) > 0 {
		return d, err
	}
	for _, description := range catalog.All() {
		name := description.Name
		if !description.SearchedByDefault() {
			continue
		}
		found, err := pool.DestroyMarked(ctx, name, run)
		if errors.Is(err, provider.ErrNoCredentials) {
			d.NoToken = append(d.NoToken, name)
			continue
		}
		d.Hosts = append(d.Hosts, found...)
		d.SearchErr = cmp.Or(d.SearchErr, err)
	}
	return d, nil
}

// Collection is what gc found and did in one cloud or engine.
type Collection struct {
	Provider string
	NoToken  bool  // it was not searched
	Err      error // it could not be searched
	lease.Survey
	Deleted  []provider.Resource // in a dry run, what would be
	Teardown receipt.Teardown
}

// ExitCode is the least that gc exits with after this.
func (c Collection) ExitCode() int {
	switch {
	case c.Err != nil:
		return receipt.ExitBlocked
	case !c.NoToken && !c.Teardown.Confirmed:
		return receipt.ExitUnconfirmed
	}
	return receipt.ExitPass
}

// Collect deletes what has expired in the places where these hosts would live.
// A place that cannot be searched does not spare the others.
func Collect(ctx context.Context, pool *lease.Pool, places []gate.Host, dryRun bool) iter.Seq[Collection] {
	return func(yield func(Collection) bool) {
		for _, where := range places {
			if !yield(collect(ctx, pool, where, dryRun)) {
				return
			}
		}
	}
}

func collect(ctx context.Context, pool *lease.Pool, where gate.Host, dryRun bool) Collection {
	name := where.Provider
	survey, err := pool.Survey(ctx, where)
	if errors.Is(err, provider.ErrNoCredentials) && catalog.Of(where).SearchedByDefault() {
		return Collection{Provider: name, NoToken: true}
	}
	c := Collection{Provider: name, Err: err, Survey: survey, Teardown: receipt.Teardown{Confirmed: true}}
	if err == nil && !dryRun {
		c.Teardown = survey.Collect(context.WithoutCancel(ctx))
	}
	for _, r := range survey.Expired {
		// What is left without an id could be any of them.
		if !slices.ContainsFunc(c.Teardown.Left, func(l receipt.Left) bool { return l.ID == r.ID || l.ID == "" }) {
			c.Deleted = append(c.Deleted, r)
		}
	}
	return c
}
