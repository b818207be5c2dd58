// Package cluster starts a real Kubernetes of one node for a test. It is fenced
// off from the machine, as cluster.sh describes, and ends with the test's process.
package cluster

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/engine"
	"gatekeeper/internal/testkit/relay"
)

// Image is Debian with git and curl. The node has it, and can pull no other.
const Image = engine.Image

// NodeAddress is where a pod reaches the API server, on port 6443.
const NodeAddress = "192.0.2.1"

//go:embed cluster.sh
var script string

var condaPackages = []string{"kubernetes-server=1.34", "kubernetes-node=1.34", "kubernetes-client=1.34", "etcd"}

// Cluster is a running cluster.
type Cluster struct {
	state   string
	kubectl string
	admin   string // a kubeconfig
}

// Start starts a cluster, and waits until its node is ready.
func Start(t testing.TB) *Cluster {
	t.Helper()
	testkit.Root(t)
	testkit.Tool(t, "ip", "iproute2")
	testkit.Tool(t, "openssl", "openssl")
	if _, err := os.Stat("/sys/fs/cgroup/memory"); err != nil {
		testkit.Missing(t, "version 1 of control groups, for which the cluster's fence is written")
	}
	conda := testkit.Cached(t, "kubernetes", strings.Join(condaPackages, " "), func(dir string) {
		args := append([]string{"create", "--yes", "--quiet", "--prefix", dir + "/env", "--channel", "conda-forge"}, condaPackages...)
		if out, err := exec.Command(testkit.Tool(t, "micromamba", "micromamba"), args...).CombinedOutput(); err != nil {
			t.Fatalf("micromamba: %v\n%s", err, out)
		}
	})
	debian := engine.Programs(t, "containerd", "runc", "containernetworking-plugins", "socat", "libwrap0")
	libraries, _ := filepath.Glob(debian + "/usr/lib/*-linux-gnu")

	// Not t.TempDir: a socket's path is short.
	dir, err := os.MkdirTemp("", "cluster")
	check(t, err)
	c := &Cluster{state: filepath.Join(dir, "state"), kubectl: conda + "/env/bin/kubectl"}
	path := filepath.Join(dir, "cluster.sh")
	check(t, os.WriteFile(path, []byte(script), 0o700))
	cmd := exec.Command(path, c.state)
	cmd.Env = []string{
		fmt.Sprintf("PATH=%[1]s/usr/sbin:%[1]s/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin:%[2]s/env/bin", debian, conda),
		"LD_LIBRARY_PATH=" + strings.Join(libraries, ":"), "CNI=" + debian + "/usr/lib/cni", "IMAGES=" + engine.Archive(t),
	}
	var said strings.Builder
	cmd.Stdout, cmd.Stderr = &said, &said
	lifeline, err := cmd.StdinPipe()
	check(t, err)
	check(t, cmd.Start())
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); close(ended) }()
	t.Cleanup(func() {
		lifeline.Close()
		<-ended // and with it every mount, all of which were its own
		if said.Len() > 0 {
			t.Errorf("the cluster's script said: %s", &said)
		}
		if t.Failed() {
			text, _ := os.ReadFile(filepath.Join(c.state, "log/kubelet"))
			t.Logf("the kubelet's log ends:\n%s", text[max(0, len(text)-3000):])
		}
		os.RemoveAll(dir)
	})
	for {
		if _, err := os.Stat(filepath.Join(c.state, "ready")); err == nil {
			break
		}
		select {
		case <-ended: // It gives up by itself.
			t.Fatal("the cluster ended as it started")
		case <-time.After(100 * time.Millisecond):
		}
	}
	users, err := os.ReadFile(filepath.Join(c.state, "tokens.csv"))
	check(t, err)
	token, _, _ := strings.Cut(string(users), ",")
	c.admin, _ = c.Kubeconfig(t, token, "default")
	return c
}

// Kubeconfig returns the path of a kubeconfig, and the relay of its own through which it reaches the cluster.
func (c *Cluster) Kubeconfig(t testing.TB, token, namespace string) (string, *relay.Relay) {
	t.Helper()
	network, err := relay.Start("127.0.0.1:0", filepath.Join(c.state, "api.sock"), 0)
	check(t, err)
	t.Cleanup(network.Close)
	return testkit.Write(t, t.TempDir(), "kubeconfig", fmt.Sprintf(`
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://127.0.0.1:%d", certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: %q}}]
`, network.Port(), filepath.Join(c.state, "tls.crt"), token, namespace)), network
}

// Kubectl runs kubectl as the cluster's administrator, and returns its output.
func (c *Cluster) Kubectl(t testing.TB, input string, args ...string) string {
	t.Helper()
	cmd := exec.Command(c.kubectl, args...)
	cmd.Env = []string{"KUBECONFIG=" + c.admin, "HOME=" + filepath.Dir(c.admin)}
	cmd.Stdin = strings.NewReader(input)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("kubectl %q: %v\n%s%s", args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
