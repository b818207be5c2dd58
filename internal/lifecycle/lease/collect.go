package lease

import (
	"context"
	"fmt"
	"slices"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

// Survey is what one cloud or engine holds of gatekeeper's, of any run.
type Survey struct {
	provider.Account
	Expired   []provider.Resource
	Unexpired int

	name     string
	provider provider.Disposable
}

// Survey looks for gatekeeper's resources by their marks, with no journal, in the
// place where a host would live. Its error wraps [provider.ErrNoCredentials]
// when there is nowhere to look.
func (pool *Pool) Survey(ctx context.Context, where gate.Host) (Survey, error) {
	name := where.Provider
	p, err := pool.openDisposable(where)
	if err != nil {
		return Survey{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, teardownTimeout)
	defer cancel()
	s := Survey{Account: p.Account(), name: name, provider: p}
	now := time.Now()
	resources, err := p.List(ctx)
	if err != nil {
		return Survey{}, fmt.Errorf("look for leftovers in %s at %s: %w", name, s.Endpoint, err)
	}
	for _, r := range resources {
		// A mark that is missing or unreadable must not read as long expired.
		if r.Run != "" && r.Expires.Unix() > 0 && r.Expires.Before(now) {
			s.Expired = append(s.Expired, r)
		} else {
			s.Unexpired++
		}
	}
	return s, nil
}

// Collect deletes what has expired.
func (s Survey) Collect(ctx context.Context) receipt.Teardown {
	if len(s.Expired) == 0 {
		return receipt.Teardown{Confirmed: true}
	}
	// A long backlog is paced by the cloud's rate limit: about a call a second.
	ctx, cancel := context.WithTimeout(ctx, teardownTimeout+time.Duration(len(s.Expired))*time.Second)
	defer cancel()
	return withLeftovers(s.provider.Delete(ctx, s.Expired), "expired resources in "+s.name, s.gcCommand())
}

// DestroyMarked deletes what a cloud holds of a run that the journal does not
// know, such as another machine's. It returns nothing if nothing has its mark.
func (pool *Pool) DestroyMarked(ctx context.Context, name, run string) ([]Outcome, error) {
	p, err := pool.openDisposable(gate.Host{Provider: name})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, teardownTimeout)
	defer cancel()
	resources, err := p.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("look for run %s in %s: %w", run, name, err)
	}
	if resources = slices.DeleteFunc(resources, func(r provider.Resource) bool { return r.Run != run }); len(resources) == 0 {
		return nil, nil
	}
	what := fmt.Sprintf("what %s held of run %s", name, run)
	return []Outcome{{Run: run, Name: what, Teardown: withLeftovers(p.Delete(ctx, resources), what, destroyCommand(run))}}, nil
}

func (s Survey) gcCommand() string { return place{s.name, s.Account}.gcCommand() }

// gcCommand returns the command that deletes what has expired in a place.
func (p place) gcCommand() string {
	command := "gatekeeper gc"
	description := catalog.Named(p.provider)
	if description.SearchFlag != "" {
		command += " --" + p.provider
	}
	for _, a := range description.SearchBy {
		if value := *a.Value.(catalog.String).Field(new(p.host())); value != "" {
			command += " --" + a.Name + " " + text.ShellQuote(value)
		}
	}
	return command
}

// sweep collects what other runs left, which is billed and fills the quota.
func (pool *Pool) sweep(ctx context.Context, where gate.Host, progress func(string)) {
	name := where.Provider
	limited, cancel := context.WithTimeout(ctx, leftoverTimeout)
	defer cancel()
	s, err := pool.Survey(limited, where)
	if err != nil && ctx.Err() == nil {
		pool.cfg.Warn(gate.Reasonf(gate.Leftover, "%v", err))
	}
	if len(s.Expired) == 0 {
		return
	}
	progress("deleting what earlier runs left")
	t := s.Collect(limited)
	if !t.Confirmed {
		pool.cfg.Warn(gate.Reasonf(gate.Leftover, "%s holds expired resources of earlier runs: %s", name, Why(t)).
			WithHint("run: %s", s.gcCommand()))
		return
	}
	for _, r := range s.Expired {
		pool.cfg.Warn(gate.Reasonf(gate.LeftoverRemoved, "deleted the expired %s %s, which an earlier run left in %s", r.Kind, r.Name, name))
	}
}
