package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
)

const (
	kindJob = "job"
	// createGrace is how long an interrupted create is given to answer, which
	// is quicker than proving that it made nothing.
	createGrace = 3 * time.Second
	// slowStart is when a pod's events are first read. Only they tell of a network that cannot be set up.
	slowStart = 20 * time.Second
)

// These are variables so that tests need not wait.
var (
	// refusalPatience is how long a pod must stay refused. A quota's count lags
	// behind a deletion, and the Job controller tries again after 1 s and 3 s.
	refusalPatience = 5 * time.Second
	// pullPatience is how long a pull must keep failing. The kubelet tries again after 10 s.
	pullPatience = 30 * time.Second
)

// creation is the making of one host.
type creation struct {
	*namespace
	provider.Request
	waitingFor string // in the cluster's words
}

func (n *namespace) Create(ctx context.Context, req provider.Request) (provider.Host, error) {
	c := &creation{namespace: n, Request: req}
	running, err := c.createAndWait(ctx)
	if err != nil && ctx.Err() != nil && c.waitingFor != "" {
		err = errors.New(c.waitingFor)
	}
	if err != nil {
		return nil, err
	}
	facts := n.facts(req.Host)
	facts.Name = running.Metadata.Name
	facts.ID = running.Metadata.UID
	imageID := running.container().ImageID
	if i := strings.LastIndex(imageID, "sha256:"); i >= 0 {
		facts.ImageDigest = imageID[i:]
	}
	return &host{namespace: n, job: req.Name, pod: running.Metadata.Name, facts: facts}, nil
}

func (c *creation) createAndWait(ctx context.Context) (*pod, error) {
	if err := c.createJob(ctx); err != nil {
		return nil, err
	}
	first, err := c.awaitPod(ctx)
	if err != nil {
		return nil, err
	}
	c.admitted.add(c.Name)
	return c.awaitStart(ctx, first)
}

// waiting tells the operator what holds the host up.
func (c *creation) waiting(words string) {
	if words != "" && words != c.waitingFor {
		c.Progress(words)
	}
	c.waitingFor = words
}

// createJob may send the Job more than once. Its name is unique, so at most one is made.
func (c *creation) createJob(ctx context.Context) error {
	var unanswered provider.Notes // of a call that may yet take effect
	var looks backoff
	for start := time.Now(); ; {
		if err := ctx.Err(); err != nil {
			return err
		}
		sent := provider.Notes{InFlight: time.Now()}
		if err := c.Note(sent); err != nil {
			return err
		}
		err := c.sendJob(ctx)
		if s, ok := errors.AsType[*status](err); err == nil || ok && s.Reason == "AlreadyExists" {
			return c.Note(provider.Notes{Made: []provider.Resource{{Kind: kindJob, ID: c.Name, Name: c.Name, Run: c.Run, Expires: c.Expires}}})
		}
		if !refused(err) {
			unanswered = sent
		}
		if err := c.Note(unanswered); err != nil {
			return err
		}
		switch {
		case overQuota(err.Error()):
			if err := c.queue(err.Error(), start); err != nil {
				return err
			}
		case final(err):
			return c.explain("create Job "+c.Name, err)
		default:
			c.waiting("cannot create the Job yet: " + err.Error())
		}
		if err := looks.pause(ctx); err != nil {
			return err
		}
	}
}

func (c *creation) sendJob(ctx context.Context) error {
	graceCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(createGrace, cancel) })()
	// The server gives the call up when we do, which bounds how late its Job can appear.
	_, err := call[job](graceCtx, c.api, http.MethodPost, c.jobs(), url.Values{"timeout": {callTimeout.String()}}, newJob(c.Claim, c.Host))
	return err
}

// awaitPod waits for the Job controller to make the pod. Whatever refuses a pod
// answers the controller, so its words reach us only as an event.
func (c *creation) awaitPod(ctx context.Context) (*pod, error) {
	var looks backoff
	var refusedAt time.Time
	for {
		if err := looks.pause(ctx); err != nil {
			return nil, fmt.Errorf("the cluster made no pod for Job %s: %w", c.Name, err)
		}
		p, err := c.look(ctx)
		if p != nil || final(err) {
			return p, err
		}
		refusal := strings.TrimPrefix(c.warning(ctx, c.Name), "Error creating: ")
		if refusal == "" || err != nil {
			continue
		}
		refusedAt = cmp.Or(refusedAt, time.Now())
		switch {
		case overQuota(refusal):
			if err := c.queue(refusal, refusedAt); err != nil {
				return nil, err
			}
		case isForGood(refusal) && time.Since(refusedAt) >= refusalPatience:
			return nil, refusedPod(c.namespace, refusal)
		default:
			c.waiting("the cluster has not made the pod yet: " + refusal)
		}
	}
}

// look returns the Job's pod, or nil if there is none.
func (c *creation) look(ctx context.Context) (*pod, error) {
	pods, err := c.podsOf(ctx, c.Name)
	if err != nil && ctx.Err() == nil {
		c.waiting("cannot see the pod: " + err.Error())
	}
	if len(pods) == 0 {
		return nil, err
	}
	return &pods[0], nil
}

// warning returns the cluster's latest complaint about an object, if it has one.
func (c *creation) warning(ctx context.Context, object string) string {
	events, _ := list[event](ctx, c.api, c.events(), url.Values{"fieldSelector": {"type=Warning,involvedObject.name=" + object}})
	if len(events) == 0 {
		return ""
	}
	return slices.MaxFunc(events, func(a, b event) int { return cmp.Compare(a.LastTimestamp, b.LastTimestamp) }).Message
}

// isForGood tells a policy's refusal from a busy or broken server's.
func isForGood(refusal string) bool {
	return slices.ContainsFunc([]string{"is forbidden", "is invalid", "denied"}, func(s string) bool { return strings.Contains(refusal, s) })
}

func refusedPod(n *namespace, refusal string) error {
	reason := gate.Reasonf(gate.BadHost, "%s refuses the pod: %s", n, refusal)
	switch {
	case strings.Contains(refusal, "PodSecurity"):
		return reason.WithHint("the pod needs SYS_ADMIN and NET_ADMIN to make rooms, so label its namespace pod-security.kubernetes.io/enforce=privileged")
	case strings.Contains(refusal, "must specify"):
		return reason.WithHint("set cpu and memory in the host block")
	}
	return reason
}

// awaitStart waits for the pod to be scheduled, pulled and started. A pod that
// fits no node is waited for until ctx ends, because a node may be on its way.
func (c *creation) awaitStart(ctx context.Context, p *pod) (*pod, error) {
	name := p.Metadata.Name
	var looks backoff
	var pullFailedAt time.Time
	for {
		state := p.container().State
		switch why := state.Waiting; {
		case p.end() != "":
			return nil, gate.Reasonf(gate.BadHost, "before the runner could start, pod %s %s", name, p.end())
		case state.Running != nil:
			return p, nil
		case slices.Contains([]string{"InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError"}, why.Reason):
			return nil, gate.Reasonf(gate.BadHost, "pod %s cannot start: %s", name, why)
		case (why.Reason == "ErrImagePull" || why.Reason == "ImagePullBackOff") && !strings.Contains(why.Message, "QPS exceeded"):
			pullFailedAt = cmp.Or(pullFailedAt, time.Now())
			if time.Since(pullFailedAt) >= pullPatience {
				return nil, gate.Reasonf(gate.BadHost, "pod %s cannot pull %s: %s", name, c.Host.Image, why).
					WithHint("check the image's name; a private registry needs image_pull_secrets")
			}
			c.waiting(fmt.Sprintf("pod %s cannot pull its image: %s", name, why))
		case p.condition("PodScheduled", "False") != "":
			c.waiting(fmt.Sprintf("pod %s is not scheduled: %s", name, p.condition("PodScheduled", "False")))
		case looks.waited >= slowStart:
			c.waiting(fmt.Sprintf("pod %s is still starting: %s", name, cmp.Or(c.warning(ctx, name), why.String(), p.Status.Phase)))
		default:
			c.waiting(fmt.Sprintf("pod %s is starting", name))
		}
		if err := looks.pause(ctx); err != nil {
			return nil, err
		}
		switch now, err := c.look(ctx); {
		case final(err):
			return nil, c.explain("look at pod "+name, err)
		case now != nil:
			p = now
		case err == nil:
			return nil, gate.Reasonf(gate.BadHost, "before the runner could start, pod %s %s", name, wasDeleted)
		}
	}
}
