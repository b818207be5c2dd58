//go:build linux && kubernetes

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cluster"
	"gatekeeper/internal/testkit/relay"
)

// TestKubernetes gives each story a namespace of its own in one cluster. gatekeeper
// only ever has the Role that is shipped.
func TestKubernetes(t *testing.T) {
	c := cluster.Start(t)
	for i, story := range []struct {
		name string
		run  func(*testing.T, kubeNamespace)
	}{
		{"the example passes", kubeRunsTheExample},
		{"conformance", func(t *testing.T, n kubeNamespace) { conform(t, n.target) }},
		{"the pod shows nothing of the run", kubeShowsNothing},
		{"a pod that is taken away blocks", kubeBlocksOnALostPod},
		{"a pod that is out of memory blocks", kubeBlocksOnMemory},
		{"a pod that cannot start blocks", kubeBlocksInTheClustersWords},
		{"the cluster cleans up by itself", kubeCleansUpByItself},
		{"gc", kubeCollects},
		{"reconnect", kubeReconnects},
		{"from inside a pod", kubeUsesItsServiceAccount},
		{"fifty gates under a quota", kubeQueuesUnderAQuota},
		{"the cost of a gate", kubeMeasuresAGate},
	} {
		t.Run(story.name, func(t *testing.T) { story.run(t, newKubeNamespace(t, c, fmt.Sprint("gates-", i))) })
	}
}

// kubeNamespace is the example's namespace under another name.
type kubeNamespace struct {
	target
	cluster *cluster.Cluster
	name    string
	network *relay.Relay // between gatekeeper and the cluster
}

func kubeExample(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testkit.ModuleRoot(t), "examples/kubernetes", file))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func newKubeNamespace(t *testing.T, c *cluster.Cluster, name string) kubeNamespace {
	n := kubeNamespace{cluster: c, name: name}
	c.Kubectl(t, strings.ReplaceAll(kubeExample(t, "namespace.yaml"), ": gates\n", ": "+name+"\n"), "create", "-f", "-")
	// The context's namespace is another, so a call that ignores the host's is refused.
	kubeconfig, network := c.Kubeconfig(t, n.kubectl(t, "create", "token", "gatekeeper"), "default")
	n.network = network
	n.target = target{
		Provider: "kubernetes", Isolation: gate.Container, Env: []string{"KUBECONFIG=" + kubeconfig},
		Block: func(block string, lines ...string) string {
			return fmt.Sprintf("host \"kubernetes\" %q {\nimage = %q\nnamespace = %q\n%s\n}\n", block, cluster.Image, name, strings.Join(lines, "\n"))
		},
		Left: func(p *project) []string { return n.objects(p.t, "jobs,pods") },
	}
	return n
}

func (n kubeNamespace) kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return n.cluster.Kubectl(t, "", append([]string{"--namespace", n.name}, args...)...)
}

func (n kubeNamespace) create(t testing.TB, object string) {
	t.Helper()
	n.cluster.Kubectl(t, object, "--namespace", n.name, "create", "-f", "-")
}

// objects lists them as KIND/NAME.
func (n kubeNamespace) objects(t testing.TB, kinds string) []string {
	t.Helper()
	return strings.Fields(n.kubectl(t, "get", kinds, "--output", "name"))
}

// awaitEmpty waits until the namespace holds no Job and no pod.
func (n kubeNamespace) awaitEmpty(t *testing.T) {
	t.Helper()
	eventually(t, patience, "the Job and its pod to go", func() bool {
		time.Sleep(time.Second) // kubectl is costly
		return len(n.objects(t, "jobs,pods")) == 0
	})
}

// checking returns a project with one gate, whose only check runs script.
func (n kubeNamespace) checking(t *testing.T, script string, hostLines ...string) *project {
	t.Helper()
	return n.project(t, fmt.Sprintf(`gate "g" {
  limits { wall_clock = "5m" }
  check "c" {
    run = %s
  }
}`, heredoc(script)), nil, hostLines...)
}

const kubeLinger = `echo "now $((1 + 1))"; sleep 600`

func kubeRunsTheExample(t *testing.T, n kubeNamespace) {
	example := strings.NewReplacer("python:3.13", cluster.Image, `"gates"`, `"`+n.name+`"`).Replace(kubeExample(t, "gate.hcl"))
	p := newProject(t, testkit.Files{"gate.hcl": example})
	p.Env = append(p.Env, n.Env...)
	p.run("plan").exits(0).says(n.name, "cpu 500m; memory 512Mi")
	if left := n.Left(p); len(left) > 0 {
		t.Errorf("plan made %q", left)
	}
	result := p.apply().ends()
	n.isClean(p, result)
	if !strings.HasPrefix(result.Host.ImageDigest, "sha256:") || result.Host.Location != n.name {
		t.Errorf("the host is recorded as %+v", result.Host)
	}
}

func kubeShowsNothing(t *testing.T, n kubeNamespace) {
	n.create(t, `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: plain}, handler: runc}`)
	p := n.project(t, `gate "private-gate" {
  task = "private task"
  limits { wall_clock = "5m" }
  env { set = { SETTING = "private value" } }
  agent {
    secrets = ["DEPLOY_SECRET"]
    run     = <<EOT
set -e
test "$FROM_IMAGE" = yes
test -z "$(env | grep ^KUBE)"
echo "private $DEPLOY_SECRET"; echo private >&2; cat private.txt
echo "agent is" busy; sleep 600
EOT
  }
  check "private-check" { run = "true" }
  policy { allowed_paths = ["**"] }
}`, testkit.Files{"private.txt": "private source"},
		`prepare = ["echo private preparation"]`, `labels = { team = "a" }`, `runtime_class = "plain"`, `image_pull_secrets = ["registry"]`,
		`node_selector = { "kubernetes.io/hostname" = "node" }`, `tolerations = [{ key = "gates", operator = "Exists" }]`)
	p.Env = append(p.Env, "DEPLOY_SECRET=private-secret")
	apply := p.startApply().await("agent is busy")
	pod := n.objects(t, "pods")[0]
	if log := n.kubectl(t, "logs", pod); log != "" {
		t.Errorf("the pod's log holds:\n%s", log)
	}
	shown := n.kubectl(t, "get", "jobs,pods,events", "--output", "json")
	for _, unwanted := range []string{"private", p.SHA, `"privileged": true`, `"volumes"`, `"env"`} {
		if strings.Contains(shown, unwanted) {
			t.Errorf("the cluster shows %s:\n%s", unwanted, shown)
		}
	}
	const settings = `{.metadata.labels.team} {.spec.runtimeClassName} {.spec.imagePullSecrets[0].name} {.spec.tolerations[0].key} {.spec.nodeSelector.kubernetes\.io/hostname}`
	if got := n.kubectl(t, "get", pod, "--output", "jsonpath="+settings); got != "a plain registry gates node" {
		t.Errorf("the pod's settings are %q", got)
	}
	n.isClean(p, apply.signal(syscall.SIGTERM).ends(gate.Interrupted))
}

func kubeBlocksOnALostPod(t *testing.T, n kubeNamespace) {
	evict := func(t *testing.T, pod string) {
		n.cluster.Kubectl(t, fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, pod),
			"create", "--raw", "/api/v1/namespaces/"+n.name+"/pods/"+pod+"/eviction", "-f", "-")
	}
	remove := func(t *testing.T, pod string) { n.kubectl(t, "delete", "pod", pod, "--wait=false") }
	force := func(t *testing.T, pod string) { n.kubectl(t, "delete", "pod", pod, "--force") }
	// This check would pass if it were asked to stop, and the others would fail if they were killed alone.
	const polite = `trap 'exit 0' TERM HUP INT; echo "now $((1 + 1))"; sleep 600 & wait`
	for _, c := range []struct {
		name, script, hostLine string
		takeAway               func(*testing.T, string)
		words                  string
	}{
		{"evicted", kubeLinger, "", evict, "was evicted"},
		{"deleted", polite, "", remove, "was deleted"},
		{"deleted by force", kubeLinger, "", force, "was deleted"},
		{"evicted with reconnect", polite, `reconnect = "1h"`, evict, "was evicted"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := n.checking(t, c.script, c.hostLine)
			apply := p.startApply().await("now 2")
			c.takeAway(t, strings.TrimPrefix(n.objects(t, "pods")[0], "pod/"))
			n.isClean(p, apply.ends(gate.ConnectionLost))
			apply.says(c.words)
		})
	}
}

func kubeBlocksOnMemory(t *testing.T, n kubeNamespace) {
	p := n.checking(t, `dd if=/dev/zero of=/dev/null bs=300M count=1`, `memory = "128Mi"`)
	n.isClean(p, p.apply().ends(gate.BadHost))
}

func kubeBlocksInTheClustersWords(t *testing.T, n kubeNamespace) {
	blocks := func(p *project, words ...string) {
		t.Helper()
		apply := p.apply()
		n.isClean(p, apply.ends(gate.BadHost))
		apply.says(words...)
	}
	blocks(n.checking(t, "true", `cpu = "999"`, `boot_timeout = "15s"`), "boot_timeout", "Insufficient cpu")

	missing := n
	missing.Block = func(name string, lines ...string) string {
		return strings.Replace(n.Block(name, lines...), cluster.Image, "localhost/missing:1", 1)
	}
	blocks(missing.checking(t, "true"), "cannot pull localhost/missing:1", "connection refused")

	n.kubectl(t, "label", "--overwrite", "namespace", n.name, "pod-security.kubernetes.io/enforce=baseline")
	blocks(n.checking(t, "true"), `violates PodSecurity "baseline`, "enforce=privileged")

	n.kubectl(t, "patch", "role", "gatekeeper", "--type", "json", "--patch", `[{"op": "remove", "path": "/rules/0/verbs/2"}]`)
	n.checking(t, "true").run("plan").exits(receipt.ExitBlocked).says("may not: delete jobs")
}

func kubeCleansUpByItself(t *testing.T, n kubeNamespace) {
	killBoth := func(t *testing.T, apply *process) {
		if err := syscall.Kill(reaperOf(t, apply), syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		apply.signal(syscall.SIGKILL).wait()
		if len(n.objects(t, "jobs")) != 1 {
			t.Fatal("the Job had already gone")
		}
		start := time.Now()
		n.awaitEmpty(t)
		t.Logf("the namespace was empty after %s", time.Since(start).Round(time.Second))
		apply.p.run("destroy").exits(0).says("destroyed gatekeeper-")
	}
	t.Run("when the runner has ended", func(t *testing.T) {
		// Until then the pod must live, for longer than it would without a runner.
		killBoth(t, n.checking(t, "sleep 15; "+kubeLinger).startApply().await("now 2"))
	})
	t.Run("at the deadline of a pod that never started", func(t *testing.T) {
		p := n.project(t, `gate "g" {
  limits { wall_clock = "1s" }
  check "c" { run = "true" }
}`, nil, `cpu = "999"`, `boot_timeout = "29s"`, `max_lifetime = "30s"`)
		killBoth(t, p.startApply().await("is not scheduled"))
	})
}

func kubeCollects(t *testing.T, n kubeNamespace) {
	seed := func(name string, expires time.Time) {
		n.create(t, fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, labels: {gatekeeper-run: old, gatekeeper-expires: "%d"}},
			spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: none}]}}}}`, name, expires.Unix()))
	}
	past := time.Now().Add(-time.Minute)
	seed("gatekeeper-old-1", past)
	seed("gatekeeper-old-2", time.Now().Add(time.Hour))
	seed("not-ours", past)
	p := n.checking(t, "true")
	p.run("gc").exits(2).says("nowhere to look", "--kubernetes")
	p.run("gc", "--namespace", n.name).exits(2).says("--namespace needs --kubernetes")
	p.run("gc", "--kubernetes").exits(2).says("namespace default", "forbidden")
	p.run("gc", "--kubernetes", "--namespace", n.name, "--dry-run").exits(0).says("1 expired, 1 not yet", "would delete job gatekeeper-old-1")
	p.run("gc", "--kubernetes", "--namespace", n.name).exits(0).says("deleted job gatekeeper-old-1")

	seed("gatekeeper-old-3", past)
	p.apply().says("deleted the expired job gatekeeper-old-3").ends()
	if left := strings.Join(n.Left(p), " "); left != "job.batch/gatekeeper-old-2 job.batch/not-ours" {
		t.Errorf("the namespace holds %s", left)
	}
}

func kubeReconnects(t *testing.T, n kubeNamespace) {
	const count = `echo started >>~/starts; for i in $(seq 60); do echo "line $i."; sleep 0.25; done; test "$(wc -l <~/starts)" = 1`
	p := n.checking(t, count, `reconnect = "2m"`)
	n.network.After(500_000, n.network.Cut) // within the runner's upload
	apply := p.startApply().await("line 5.")
	n.network.Cut()
	apply.await("line 30.")
	n.network.Stall()
	result := apply.ends()
	n.isClean(p, result)
	var want strings.Builder
	for i := range 60 {
		fmt.Fprintf(&want, "line %d.\n", i+1)
	}
	if log := p.evidence("g", result.Checks[0].Log); log != want.String() || strings.Count(apply.Output(), "reconnected") < 2 {
		t.Errorf("the check's log is:\n%s\napply said:\n%s", log, apply.Output())
	}

	without := n.checking(t, kubeLinger)
	apply = without.startApply().await("now 2")
	n.network.Cut()
	n.isClean(without, apply.ends(gate.ConnectionLost))
}

func kubeUsesItsServiceAccount(t *testing.T, n kubeNamespace) {
	script := fmt.Sprintf(`cd /tmp; git init -q project; cd project; cat >gate.hcl <<END
host "kubernetes" "own" { image = %q }
gate "g" {
  limits { wall_clock = "5m" }
  check "c" { run = "test ! -e /var/run/secrets/kubernetes.io" }
}
END
git add .; git -c user.name=a -c user.email=a@example.com commit -qm a; /gatekeeper/gatekeeper apply`, cluster.Image)
	// The cluster has no kube-proxy, so the pod is given the API server's real address.
	n.create(t, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: operator}, spec: {serviceAccountName: gatekeeper, restartPolicy: Never,
		volumes: [{name: bin, hostPath: {path: %q}}],
		containers: [{name: c, image: %q, command: [bash, -ec, %q], volumeMounts: [{name: bin, mountPath: /gatekeeper, readOnly: true}],
		env: [{name: HOME, value: /tmp}, {name: KUBERNETES_SERVICE_HOST, value: %q}, {name: KUBERNETES_SERVICE_PORT, value: "6443"}]}]}}`,
		filepath.Dir(testkit.Binary(t)), cluster.Image, script, cluster.NodeAddress))
	n.kubectl(t, "wait", "pod/operator", "--for", "jsonpath={.status.containerStatuses[0].state.terminated}", "--timeout", patience.String())
	code := n.kubectl(t, "get", "pod/operator", "--output", "jsonpath={.status.containerStatuses[0].state.terminated.exitCode}")
	if log := n.kubectl(t, "logs", "operator"); code != "0" || !strings.Contains(log, "PASS") || len(n.objects(t, "jobs")) > 0 {
		t.Errorf("apply exited with %s:\n%s", code, log)
	}
}
