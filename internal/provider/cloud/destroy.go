package cloud

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"gatekeeper/internal/provider"
	"gatekeeper/internal/receipt"
)

// target is a resource to delete.
type target struct {
	provider.Resource
	tried, gone bool
	// unproven is set on what has never been read back. "Not found" may then
	// mean "not yet", until the settling time is over.
	unproven bool
	err      error // of the last try
}

func (t *target) hopeless() bool { return t.err != nil && !passing(t.err) }

// teardown deletes in rounds: the servers, then a listing that may find more,
// then what is free.
type teardown struct {
	*Provider
	name    string // the claim's, if there is one
	owns    func(provider.Resource) bool
	targets []*target
	search  []string // the kinds to list
	// missing is a create call that went unanswered. Its kind is empty when
	// the notes do not say.
	missing  *provider.Resource
	settleAt time.Time
	listed   bool // a listing has succeeded since the last server went
	listErr  error
}

// Destroy implements [provider.Disposable].
func (p *Provider) Destroy(ctx context.Context, claim provider.Claim) receipt.Teardown {
	tags := p.vendor.Tags(claim)
	t := &teardown{Provider: p, name: claim.Name, search: []string{Server}, owns: func(r provider.Resource) bool {
		return belongs(r, claim) || slices.ContainsFunc(tags, func(tag provider.Resource) bool { return same(tag, r) })
	}}
	made, inFlight := claim.Notes.Made, !claim.Notes.InFlight.IsZero()
	// The clock may have been set back since.
	t.settleAt = time.Now().Add(min(time.Until(claim.Notes.InFlight.Add(p.settle)), p.settle))
	for i, r := range made {
		unsettled := inFlight && i == len(made)-1
		switch {
		case r.ID != "" && t.owns(r):
			t.targets = append(t.targets, &target{Resource: r, unproven: unsettled})
		case unsettled:
			t.missing = &r
			t.search = slices.Compact(append(t.search, r.Kind))
		}
	}
	if len(made) == 0 {
		t.search = p.vendor.Kinds
		if inFlight {
			t.missing = &provider.Resource{Name: claim.Name}
		}
	}
	return t.run(ctx)
}

// Delete implements [provider.Disposable].
func (p *Provider) Delete(ctx context.Context, resources []provider.Resource) receipt.Teardown {
	t := &teardown{Provider: p, search: []string{Server}}
	t.owns = func(r provider.Resource) bool { return t.find(r) != nil }
	for _, r := range resources {
		target := &target{Resource: r}
		if !strings.HasPrefix(r.Name, provider.NamePrefix) {
			target.err = Errorf(Refused, "it does not carry gatekeeper's marks")
		}
		t.targets = append(t.targets, target)
	}
	return t.run(ctx)
}

func (t *teardown) run(ctx context.Context) receipt.Teardown {
	ctx = withPriority(ctx, prompt)
	var backoff Backoff
	for {
		late := time.Now().After(t.settleAt)
		t.each(func(r *target) bool { return r.Kind == Server }, func(r *target) { t.delete(ctx, r, late) })
		if t.list(ctx, late) {
			continue
		}
		// Deleting a tag would hide its server from a sweep, and a firewall expose it.
		cleared := t.listed && t.missing == nil && !t.any(func(r *target) bool { return r.Kind == Server })
		t.each(func(r *target) bool { return r.Kind == Key || r.Kind != Server && cleared }, func(r *target) { t.delete(ctx, r, late) })

		stuck := t.listErr != nil && !passing(t.listErr) || t.any(func(r *target) bool { return r.Kind == Server && r.hopeless() })
		more := t.any(func(r *target) bool { return !r.hopeless() && (!stuck || r.Kind == Server || r.Kind == Key) })
		if !more && (stuck || cleared) || backoff.Wait(ctx, t.lastErr()) != nil {
			return t.report()
		}
	}
}

// any reports whether a target that is not gone matches.
func (t *teardown) any(match func(*target) bool) bool {
	return slices.ContainsFunc(t.targets, func(r *target) bool { return !r.gone && match(r) })
}

// each acts at once on all the matching targets that may still be deleted.
func (t *teardown) each(match func(*target) bool, act func(*target)) {
	var group sync.WaitGroup
	for _, r := range t.targets {
		if !r.gone && !r.hopeless() && match(r) {
			group.Go(func() { act(r) })
		}
	}
	group.Wait()
}

func (t *teardown) find(r provider.Resource) *target {
	for _, known := range t.targets {
		if same(known.Resource, r) {
			return known
		}
	}
	return nil
}

// delete makes one try. late says that the settling time was over before it.
func (t *teardown) delete(ctx context.Context, r *target, late bool) {
	if r.Kind == Tag && t.held(r.Resource) {
		r.gone = true // it is left to the teardown of the host that holds it
		return
	}
	first := ctx
	if r.Kind == Server && !r.tried {
		first = withPriority(ctx, urgent)
	}
	r.tried = true
	actions, err := t.vendor.API.Delete(first, r.Resource)
	switch {
	case err == nil:
		r.unproven = false
	case CauseOf(err) == NotFound && r.unproven && !late:
		err = Errorf(Busy, "it was ordered, and has not appeared yet")
	case CauseOf(err) == NotFound:
		err = nil
	}
	if err == nil && r.Kind == Server {
		err = t.vendor.API.Gone(ctx, r.Resource, actions)
	}
	// The end of ctx says less than the failure before it.
	if err == nil || ctx.Err() == nil || r.err == nil {
		r.gone, r.err = err == nil, err
	}
}

// list looks for all that is owned, and reports whether it found a new server.
func (t *teardown) list(ctx context.Context, late bool) (newServer bool) {
	t.listed = false
	for _, kind := range t.search {
		listed, err := t.vendor.API.List(ctx, kind)
		if err != nil {
			if ctx.Err() == nil || t.listErr == nil {
				t.listErr = err
			}
			return newServer
		}
		for _, r := range listed {
			if t.owns(r) && t.saw(r) && kind == Server {
				newServer = true
			}
		}
	}
	if late {
		t.missing = nil
	}
	if t.missing == nil {
		t.search = []string{Server}
	}
	t.listed, t.listErr = true, nil
	return newServer
}

// saw records that a resource is listed, and reports whether it is a new one.
func (t *teardown) saw(r provider.Resource) bool {
	if known := t.find(r); known != nil {
		if known.gone && r.Kind == Server {
			known.gone, known.err = false, Errorf(Busy, "it is still listed")
		}
		known.unproven = false
		return false
	}
	if t.missing != nil && t.missing.Kind == r.Kind {
		t.missing = nil
	}
	t.targets = append(t.targets, &target{Resource: r})
	return true
}

func (t *teardown) lastErr() error {
	errs := []error{t.listErr}
	for _, r := range t.targets {
		errs = append(errs, r.err)
	}
	return errors.Join(errs...)
}

func (t *teardown) report() receipt.Teardown {
	var out receipt.Teardown
	slices.SortStableFunc(t.targets, func(a, b *target) int { return cmp.Compare(rank(a.Kind), rank(b.Kind)) })
	for _, r := range t.targets {
		if r.gone && !r.tried {
			continue
		}
		action := receipt.Action{What: "delete " + r.Kind, OK: r.gone, Detail: r.Name}
		if !r.gone {
			action.Detail += ": " + cmp.Or(r.err, errors.New("kept until its server is gone")).Error()
			if r.Kind == Server && r.hopeless() {
				action.Detail += " (it takes a token that may delete, and no protection on the server)"
			}
			out.Left = append(out.Left, receipt.Left{What: describe(r.Resource), ID: r.ID})
		}
		out.Actions = append(out.Actions, action)
	}
	if !t.listed || t.missing != nil {
		kind, why := Server, errors.New("its order went unanswered, so it may yet appear")
		if t.missing != nil {
			kind = cmp.Or(t.missing.Kind, Server)
		}
		out.Actions = append(out.Actions, receipt.Action{What: "look for " + kind + "s", Detail: cmp.Or(t.listErr, why).Error()})
		if t.missing != nil || !t.any(func(r *target) bool { return r.Kind == Server }) {
			out.Left = append(out.Left, t.unverified(kind)...)
		}
	}
	out.Confirmed = t.listed && t.missing == nil && len(out.Left) == 0
	return out
}

// unverified names what no listing has shown to be absent.
func (t *teardown) unverified(kind string) (left []receipt.Left) {
	for _, r := range t.targets {
		if r.Kind == Server && t.missing == nil {
			left = append(left, receipt.Left{What: describe(r.Resource), ID: r.ID})
		}
	}
	if len(left) == 0 && t.name != "" {
		left = append(left, receipt.Left{What: kind + " " + t.name})
	}
	return left
}

func rank(kind string) int { return slices.Index([]string{Server, Firewall, Key, Tag}, kind) }
