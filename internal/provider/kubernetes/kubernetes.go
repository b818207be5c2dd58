// Package kubernetes makes hosts of pods. Each host is a Job, whose deadline and
// time-to-live remove it with no help from gatekeeper.
//
// client-go reads the kubeconfig and authenticates the calls. Its typed clients
// and the API's generated types are left out, because they would double the
// size of the program for the few fields that are needed here.
package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/memo"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

// ownNamespace is where a pod finds the name of its namespace.
const ownNamespace = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// clusters is every place that the operator's credentials lead to.
type clusters struct {
	options    provider.Options
	kubeconfig *clientcmdapi.Config // nil in a pod that has none
	namespaces memo.Map[place, *namespace]
}

type place struct{ context, namespace string }

// Open reads the kubeconfig that kubectl would use. Without one, it uses the
// service account of the pod that gatekeeper runs in.
func Open(options provider.Options) (provider.Provider, error) {
	named := options.Getenv("KUBECONFIG")
	files := filepath.SplitList(cmp.Or(named, filepath.Join(options.Getenv("HOME"), ".kube", "config")))
	kubeconfig, err := (&clientcmd.ClientConfigLoadingRules{Precedence: files}).Load()
	switch {
	case err != nil:
		return nil, gate.Reasonf(gate.BadHost, "cannot read the kubeconfig: %v", err).WithHint(`see that "kubectl config view" works for you`)
	case len(kubeconfig.Contexts) > 0:
		return &clusters{options: options, kubeconfig: kubeconfig}, nil
	case named == "" && options.Getenv("KUBERNETES_SERVICE_HOST") != "":
		return &clusters{options: options}, nil
	}
	return nil, gate.Reasonf(gate.BadHost, "there is no Kubernetes cluster in %s", strings.Join(files, " or ")).
		WithHint("set KUBECONFIG to a cluster's kubeconfig, or run gatekeeper in a pod that has a service account")
}

// For implements [provider.Divided].
func (c *clusters) For(host gate.Host) (provider.Disposable, error) {
	at, err := c.resolve(place{host.Context, host.Namespace})
	if err != nil {
		return nil, err
	}
	return c.namespaces.Get(context.Background(), at, func() (*namespace, error) {
		api, err := c.client(at.context)
		if err != nil {
			return nil, gate.Reasonf(gate.BadHost, "cannot use the credentials of Kubernetes: %v", err).WithHint(hintKubectl)
		}
		return &namespace{api: api, context: at.context, name: at.namespace, runner: c.options.Runner}, nil
	})
}

// resolve fills in the defaults. The journal holds the result, so a teardown
// finds its host even after the current context has been changed.
func (c *clusters) resolve(at place) (place, error) {
	if c.kubeconfig == nil {
		if at.context != "" {
			return at, gate.Reasonf(gate.BadHost, "there is no kubeconfig, and so no context %q", at.context).
				WithHint("leave context out to use this pod's own cluster, or set KUBECONFIG")
		}
		own, _ := os.ReadFile(ownNamespace) // Without a service account, the credentials fail next.
		at.namespace = cmp.Or(at.namespace, strings.TrimSpace(string(own)), "default")
		return at, nil
	}
	at.context = cmp.Or(at.context, c.kubeconfig.CurrentContext)
	chosen := c.kubeconfig.Contexts[at.context]
	if chosen == nil {
		return at, gate.Reasonf(gate.BadHost, "the kubeconfig has no %s", describeContext(at.context)).
			WithHint("choose one of its contexts: %s", text.Some(slices.Sorted(maps.Keys(c.kubeconfig.Contexts))))
	}
	at.namespace = cmp.Or(at.namespace, chosen.Namespace, "default")
	return at, nil
}

func describeContext(name string) string {
	if name == "" {
		return "current context"
	}
	return fmt.Sprintf("context %q", name)
}

func (c *clusters) client(context string) (*client, error) {
	load := rest.InClusterConfig
	if c.kubeconfig != nil {
		load = clientcmd.NewNonInteractiveClientConfig(*c.kubeconfig, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig
	}
	config, err := load()
	if err != nil {
		return nil, err
	}
	if config.ExecProvider != nil {
		config.ExecProvider.StdinUnavailable = true
		config.ExecProvider.StdinUnavailableMessage = "gatekeeper never prompts"
	}
	return newClient(config)
}

func (c *clusters) Check(ctx context.Context, host gate.Host) (receipt.HostFacts, error) {
	n, err := c.For(host)
	if err != nil {
		return receipt.HostFacts{}, err
	}
	return n.Check(ctx, host)
}

func (c *clusters) Create(ctx context.Context, req provider.Request) (provider.Host, error) {
	n, err := c.For(req.Host)
	if err != nil {
		return nil, err
	}
	return n.Create(ctx, req)
}
