package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"gatekeeper/internal/provider"
	"gatekeeper/internal/receipt"
)

// maxDeletes is how many Jobs gc removes at once.
const maxDeletes = 32

func (n *namespace) List(ctx context.Context) ([]provider.Resource, error) {
	jobs, err := persist(ctx, func() ([]job, error) {
		return list[job](ctx, n.api, n.jobs(), url.Values{"labelSelector": {provider.LabelRun}})
	})
	if err != nil {
		return nil, n.explain("list the Jobs", err)
	}
	var marked []provider.Resource
	for _, j := range jobs {
		name, run := j.Metadata.Name, j.Metadata.Labels[provider.LabelRun]
		expires, err := strconv.ParseInt(j.Metadata.Labels[provider.LabelExpires], 10, 64)
		if err == nil && run != "" && strings.HasPrefix(name, provider.NamePrefix) {
			marked = append(marked, provider.Resource{Kind: kindJob, ID: name, Name: name, Run: run, Expires: time.Unix(expires, 0)})
		}
	}
	return marked, nil
}

func (n *namespace) Destroy(ctx context.Context, claim provider.Claim) receipt.Teardown {
	defer n.admitted.remove(claim.Name)
	if claim.Notes.InFlight.IsZero() && len(claim.Notes.Made) == 0 {
		return receipt.Teardown{Confirmed: true} // no create was sent, or it was refused
	}
	r := removal{namespace: n, job: claim.Name, run: claim.Run, mayAppear: claim.Notes.InFlight.Add(callTimeout)}
	return r.finish(ctx)
}

func (n *namespace) Delete(ctx context.Context, resources []provider.Resource) receipt.Teardown {
	each := make([]receipt.Teardown, len(resources))
	var removals errgroup.Group
	removals.SetLimit(maxDeletes)
	for i, resource := range resources {
		removals.Go(func() error {
			r := removal{namespace: n, job: resource.Name, run: resource.Run}
			each[i] = r.finish(ctx)
			return nil
		})
	}
	_ = removals.Wait() // none returns an error
	var all receipt.Teardown
	for _, t := range each {
		all.Actions = append(all.Actions, t.Actions...)
		all.Left = append(all.Left, t.Left...)
	}
	all.Confirmed = len(all.Left) == 0
	return all
}

// removal is the removal of one Job and its pod.
type removal struct {
	*namespace
	job, run string
	// mayAppear is when finding no Job starts to prove that there is none.
	mayAppear time.Time
}

// finish tries until the Job and its pod are seen to be gone, or ctx ends.
func (r *removal) finish(ctx context.Context) receipt.Teardown {
	const action = "delete job"
	var why error
	for looks := (backoff{}); ; {
		err := r.try(ctx)
		if err == nil {
			return receipt.Teardown{Confirmed: true, Actions: []receipt.Action{{What: action, OK: true, Detail: r.job + ", with its pod"}}}
		}
		if why == nil || ctx.Err() == nil {
			why = err
		}
		// A token that has expired is renewed for the next call, so a refusal gets a few tries.
		if final(err) && looks.waited >= time.Second || looks.pause(ctx) != nil {
			return receipt.Teardown{
				Actions: []receipt.Action{{What: action, Detail: why.Error()}},
				Left:    []receipt.Left{{What: "job " + r.job + " in " + r.String(), ID: r.job}},
			}
		}
	}
}

// try takes the next step. It returns nil only when nothing is left.
func (r *removal) try(ctx context.Context) error {
	asked := time.Now()
	jobs, err := list[job](ctx, r.api, r.jobs(), url.Values{
		"fieldSelector": {"metadata.name=" + r.job}, "labelSelector": {provider.LabelRun + "=" + r.run},
	})
	switch {
	case err != nil:
		return err
	case len(jobs) > 0:
		r.mayAppear = time.Time{} // Its name is unique.
		return cmp.Or(r.delete(ctx, jobs[0]), errors.New("the cluster is still removing it"))
	case asked.Before(r.mayAppear):
		return errors.New("its create call got no answer, so it may yet appear")
	}
	// Someone else may have deleted the Job without waiting for its pod.
	pods, err := r.podsOf(ctx, r.job)
	if len(pods) > 0 {
		return errors.New("the Job is gone, but its pod " + pods[0].Metadata.Name + " is not")
	}
	return err
}

func (r *removal) delete(ctx context.Context, j job) error {
	if j.Metadata.Deleted != "" {
		return nil
	}
	// In the foreground, the Job stays until its pod has gone.
	options := deleteOptions{PropagationPolicy: "Foreground", Preconditions: metadata{UID: j.Metadata.UID}}
	_, err := call[struct{}](ctx, r.api, http.MethodDelete, r.jobs()+"/"+r.job, nil, options)
	if hasCode(err, http.StatusNotFound) {
		return nil
	}
	return err
}
