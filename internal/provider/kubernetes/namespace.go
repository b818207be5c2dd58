package kubernetes

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
)

// namespace makes hosts in one namespace of one cluster.
type namespace struct {
	api           *client
	context, name string
	runner        func(ctx context.Context, arch string) (string, error)
	admitted      admitted
}

func (n *namespace) Account() provider.Account {
	// No hash of the credentials is needed. With others, a cluster refuses a call, and never shows an empty namespace.
	return provider.Account{Endpoint: n.api.server, Context: n.context, Namespace: n.name}
}

func (n *namespace) jobs() string {
	return "/apis/batch/v1/namespaces/" + url.PathEscape(n.name) + "/jobs"
}
func (n *namespace) pods() string { return "/api/v1/namespaces/" + url.PathEscape(n.name) + "/pods" }
func (n *namespace) events() string {
	return "/api/v1/namespaces/" + url.PathEscape(n.name) + "/events"
}

// podsOf returns a Job's pods.
func (n *namespace) podsOf(ctx context.Context, job string) ([]pod, error) {
	return list[pod](ctx, n.api, n.pods(), url.Values{"labelSelector": {"job-name=" + job}})
}

func (n *namespace) facts(host gate.Host) receipt.HostFacts {
	return receipt.HostFacts{
		Provider: catalog.Kubernetes, Isolation: gate.Container, Address: n.api.server, Location: n.name,
		Image: host.Image, Shared: host.Shared, Arch: host.NodeSelector["kubernetes.io/arch"],
	}
}

// needed is all that gatekeeper does in a namespace. The Role in examples/kubernetes allows just this.
var needed = []permission{
	{Verb: "create", Group: "batch", Resource: "jobs"},
	{Verb: "list", Group: "batch", Resource: "jobs"},
	{Verb: "delete", Group: "batch", Resource: "jobs"},
	{Verb: "list", Resource: "pods"},
	{Verb: "get", Resource: "pods", Subresource: "exec"},
	{Verb: "create", Resource: "pods", Subresource: "exec"},
	{Verb: "list", Resource: "events"},
}

func (n *namespace) Check(ctx context.Context, host gate.Host) (receipt.HostFacts, error) {
	facts := n.facts(host)
	if err := n.checkPermissions(ctx); err != nil {
		return facts, err
	}
	trial := provider.Claim{Run: "plan", Name: provider.NamePrefix + "plan", Expires: time.Now().Add(host.MaxLifetime.Std())}
	_, err := call[job](ctx, n.api, http.MethodPost, n.jobs(), url.Values{"dryRun": {"All"}}, newJob(trial, host))
	// A full quota or a busy server is waited for when the Job is created.
	if final(err) && !overQuota(err.Error()) {
		return facts, n.explain("create a Job", err)
	}
	// Without a selector, only the node that is chosen tells which runner is needed.
	if facts.Arch != "" {
		_, err := n.runner(ctx, facts.Arch)
		return facts, err
	}
	return facts, nil
}

// checkPermissions sees to it that no Job is made which could not be used or deleted.
func (n *namespace) checkPermissions(ctx context.Context) error {
	lacking := make([]string, len(needed))
	var reviews errgroup.Group
	for i, p := range needed {
		p.Namespace = n.name
		review := accessReview{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"}
		review.Spec.ResourceAttributes = p
		reviews.Go(func() error {
			answer, err := persist(ctx, func() (accessReview, error) {
				return call[accessReview](ctx, n.api, http.MethodPost, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", nil, review)
			})
			if !answer.Status.Allowed {
				lacking[i] = p.Verb + " " + path.Join(p.Resource, p.Subresource)
			}
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return n.explain("check the permissions", err)
	}
	if lacking = slices.DeleteFunc(lacking, func(s string) bool { return s == "" }); len(lacking) > 0 {
		return gate.Reasonf(gate.BadHost, "in %s, these credentials may not: %s", n, strings.Join(lacking, ", ")).
			WithHint("check the namespace's name, and bind the Role of examples/kubernetes to your user there")
	}
	return nil
}

func (n *namespace) String() string { return fmt.Sprintf("namespace %s at %s", n.name, n.api.server) }

// explain adds to an error what was tried, and where.
func (n *namespace) explain(what string, err error) error {
	reason := gate.Reasonf(gate.BadHost, "cannot %s in %s: %v", what, n, err)
	if refused(err) && !hasCode(err, http.StatusUnauthorized) {
		return reason
	}
	return reason.WithHint(hintKubectl)
}

// persist repeats a call for two seconds, so that one bad answer blocks no run.
func persist[Answer any](ctx context.Context, try func() (Answer, error)) (Answer, error) {
	var looks backoff
	for start := time.Now(); ; {
		answer, err := try()
		if err == nil || final(err) || time.Since(start) > 2*time.Second || looks.pause(ctx) != nil {
			return answer, err
		}
	}
}
