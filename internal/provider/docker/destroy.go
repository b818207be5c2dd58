package docker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"gatekeeper/internal/provider"
	"gatekeeper/internal/receipt"
)

const (
	// lateCreate is how long after its call a container may yet appear.
	lateCreate = 30 * time.Second
	// maxFailures ends a teardown in an engine that is down, after about 6 s.
	maxFailures = 8
)

func (e *engine) List(ctx context.Context) ([]provider.Resource, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	listed, err := e.api.ContainerList(ctx, client.ContainerListOptions{
		All: true, Filters: client.Filters{}.Add("label", provider.LabelRun),
	})
	if err != nil {
		return nil, e.unreachable(err)
	}
	var marked []provider.Resource
	for _, c := range listed.Items {
		run := c.Labels[provider.LabelRun]
		expires, err := strconv.ParseInt(c.Labels[provider.LabelExpires], 10, 64)
		// The name counts too: "docker commit" passes labels on to an image,
		// and so to containers that are not ours.
		i := slices.IndexFunc(c.Names, func(name string) bool { return strings.HasPrefix(name, "/"+provider.NamePrefix) })
		if err == nil && run != "" && i >= 0 {
			marked = append(marked, provider.Resource{
				Kind: kindContainer, ID: shortID(c.ID), Name: c.Names[i][1:], Run: run, Expires: time.Unix(expires, 0),
			})
		}
	}
	return marked, nil
}

func (e *engine) Destroy(ctx context.Context, claim provider.Claim) receipt.Teardown {
	notes := claim.Notes
	if notes.InFlight.IsZero() && len(notes.Made) == 0 {
		return receipt.Teardown{Confirmed: true} // no create was sent, or it was refused
	}
	left := notes.Made
	if len(left) == 0 {
		left = []provider.Resource{{Kind: kindContainer, Name: claim.Name}}
	}
	ours := func(r provider.Resource) bool { return r.Run == claim.Run && r.Name == claim.Name }
	return e.remove(ctx, left, ours, notes.InFlight.Add(lateCreate))
}

func (e *engine) Delete(ctx context.Context, resources []provider.Resource) receipt.Teardown {
	listed := func(r provider.Resource) bool {
		return slices.ContainsFunc(resources, func(o provider.Resource) bool { return o.ID == r.ID })
	}
	return e.remove(ctx, resources, listed, time.Time{})
}

// remove removes the marked containers that are wanted, until a listing shows
// none. Before mayAppear that proves nothing, unless one was seen: a name is
// unique. left is what to report should no listing succeed.
func (e *engine) remove(ctx context.Context, left []provider.Resource, wanted func(provider.Resource) bool, mayAppear time.Time) receipt.Teardown {
	const action = "remove container"
	var why error
	for failures, pause := 0, 50*time.Millisecond; failures < maxFailures && ctx.Err() == nil; {
		asked := time.Now()
		found, err := e.List(ctx)
		found = slices.DeleteFunc(found, func(r provider.Resource) bool { return !wanted(r) })
		switch {
		case err != nil:
		case len(found) > 0:
			left, mayAppear = found, time.Time{}
			why = errors.New("the engine is still removing it")
			err = e.removeEach(ctx, found)
		case asked.Before(mayAppear):
			why = errors.New("its create call got no answer, so it may yet appear")
		default:
			return receipt.Teardown{Confirmed: true, Actions: []receipt.Action{{What: action, OK: true, Detail: names(left)}}}
		}
		if err != nil {
			why = err
			failures++
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		pause = min(2*pause, time.Second)
	}
	if why == nil {
		why = ctx.Err()
	}
	t := receipt.Teardown{Actions: []receipt.Action{{What: action, Detail: why.Error()}}}
	for _, r := range left {
		t.Left = append(t.Left, receipt.Left{What: r.Kind + " " + r.Name, ID: r.ID})
	}
	return t
}

func (e *engine) removeEach(ctx context.Context, containers []provider.Resource) error {
	var errs []error
	for _, c := range containers {
		_, err := e.api.ContainerRemove(ctx, c.ID, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		// A conflict is the engine's own removal, under way.
		if err != nil && !errdefs.IsNotFound(err) && !errdefs.IsConflict(err) {
			errs = append(errs, fmt.Errorf("%s: %w", c.Name, err))
		}
	}
	return errors.Join(errs...)
}

func names(resources []provider.Resource) string {
	all := make([]string, len(resources))
	for i, r := range resources {
		all[i] = r.Name
	}
	return strings.Join(all, ", ")
}
