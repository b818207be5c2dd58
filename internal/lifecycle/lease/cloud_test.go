package lease

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

const (
	cloudVar = "LEASE_TEST_CLOUD"
	applyArg = "__apply"
	thisRun  = "20261225-184501-7f3a9c"
)

// This binary also plays the reaper, and an apply that holds a host until it is killed.
func TestMain(m *testing.M) {
	if len(os.Args) != 4 || os.Args[2] != ReaperCommand && os.Args[2] != applyArg {
		os.Exit(m.Run())
	}
	c := newCloud(os.Getenv(cloudVar))
	pool := NewPool(Config{Home: strings.TrimPrefix(os.Args[1], "--home="), Run: os.Args[3], Open: c.open})
	if os.Args[2] == ReaperCommand {
		pool.Reap(os.Stdin)
		return
	}
	if _, err := pool.Acquire(context.Background(), vm, nil); err != nil {
		panic(err)
	}
	fmt.Println(pool.reaper.process.Pid)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

var vm = gate.Host{Provider: catalog.Hetzner, Name: "a", BootTimeout: gate.Duration(time.Minute), MaxLifetime: gate.Duration(time.Hour)}

// cloud keeps a file per server, so that every process sees the same ones.
// While a file named "down" exists it deletes nothing.
type cloud struct {
	dir     string
	account provider.Account
	quota   int
	// beforeCreate runs where a provider would choose a type or upload a key.
	beforeCreate func(context.Context, provider.Request) error

	mu                     sync.Mutex
	checks, creates, lists int
	destroyed              []provider.Claim
}

func newCloud(dir string) *cloud {
	return &cloud{dir: dir, account: provider.Account{Endpoint: "https://cloud.invalid/v1", TokenHash: "0f0f"}, quota: 1000}
}

func (c *cloud) open(string) (provider.Provider, error) { return c, nil }
func (c *cloud) Account() provider.Account              { return c.account }

func (c *cloud) Check(context.Context, gate.Host) (receipt.HostFacts, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checks++
	return receipt.HostFacts{}, nil
}

func (c *cloud) Create(ctx context.Context, req provider.Request) (provider.Host, error) {
	if c.beforeCreate != nil {
		if err := c.beforeCreate(ctx, req); err != nil {
			return nil, err
		}
	}
	if err := req.Note(provider.Notes{InFlight: time.Now()}); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.creates++
	if len(c.servers()) >= c.quota {
		return nil, errors.Join(provider.ErrQuota, req.Note(provider.Notes{}))
	}
	server := provider.Resource{Kind: "server", ID: "id-" + req.Name, Name: req.Name, Run: req.Run, Expires: req.Expires}
	c.add(server)
	return silentHost{}, req.Note(provider.Notes{Made: []provider.Resource{server}})
}

func (c *cloud) add(r provider.Resource) {
	data, _ := json.Marshal(r)
	if err := os.WriteFile(filepath.Join(c.dir, r.Name+".server"), data, 0o600); err != nil {
		panic(err)
	}
}

func (c *cloud) servers() []string {
	paths, _ := filepath.Glob(filepath.Join(c.dir, "*.server"))
	for i, path := range paths {
		paths[i] = strings.TrimSuffix(filepath.Base(path), ".server")
	}
	return paths
}

func (c *cloud) List(context.Context) ([]provider.Resource, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lists++
	var all []provider.Resource
	for _, name := range c.servers() {
		var r provider.Resource
		data, _ := os.ReadFile(filepath.Join(c.dir, name+".server"))
		if err := json.Unmarshal(data, &r); err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
}

func (c *cloud) Destroy(ctx context.Context, claim provider.Claim) receipt.Teardown {
	c.mu.Lock()
	c.destroyed = append(c.destroyed, claim)
	c.mu.Unlock()
	return c.Delete(ctx, []provider.Resource{{ID: "id-" + claim.Name, Name: claim.Name}})
}

func (c *cloud) Delete(ctx context.Context, resources []provider.Resource) receipt.Teardown {
	if _, err := os.Stat(filepath.Join(c.dir, "down")); err == nil || ctx.Err() != nil {
		return receipt.Teardown{
			Actions: []receipt.Action{{What: "delete server", Detail: "503"}},
			Left:    []receipt.Left{{What: "server " + resources[0].Name, ID: resources[0].ID}},
		}
	}
	for _, r := range resources {
		_ = os.Remove(filepath.Join(c.dir, r.Name+".server"))
	}
	return receipt.Teardown{Confirmed: true}
}

// silentHost never becomes ready.
type silentHost struct{}

func (silentHost) Facts() receipt.HostFacts { return receipt.HostFacts{} }

func (silentHost) Connect(ctx context.Context) (io.ReadWriteCloser, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// world is a cloud and a state folder.
type world struct {
	*cloud
	t        *testing.T
	home     string
	warnings []gate.Reason
}

func newWorld(t *testing.T) *world {
	w := &world{cloud: newCloud(t.TempDir()), t: t, home: filepath.Join(t.TempDir(), "état local")}
	t.Setenv(cloudVar, w.dir)
	return w
}

func (w *world) pool(run string) *Pool {
	pool := NewPool(Config{Home: w.home, Run: run, Open: w.open, Warn: func(r gate.Reason) { w.warnings = append(w.warnings, r) }})
	w.t.Cleanup(pool.Close)
	return pool
}

func (w *world) acquire(pool *Pool) *Lease {
	w.t.Helper()
	l, err := pool.Acquire(w.t.Context(), vm, nil)
	if err != nil {
		w.t.Fatal(err)
	}
	return l
}

func (w *world) destroy(run string) Destruction {
	w.t.Helper()
	d, err := w.pool("").Destroy(w.t.Context(), run)
	if err != nil {
		w.t.Fatal(err)
	}
	return d
}

// goDown makes deletes fail until the function that it returns is called.
func (w *world) goDown() func() {
	path := testkit.Write(w.t, w.dir, "down", "")
	return func() { _ = os.Remove(path) }
}

func (w *world) entries() []string {
	paths, _ := filepath.Glob(filepath.Join(w.home, "journal/*/*.json"))
	return paths
}

func (w *world) journalIsEmpty() bool {
	files, _ := os.ReadDir(filepath.Join(w.home, "journal"))
	return len(files) == 0
}

func (w *world) wantServers(want ...string) {
	w.t.Helper()
	if got := w.servers(); !slices.Equal(got, want) {
		w.t.Fatalf("the cloud holds %q, want %q", got, want)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for lastResort := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(lastResort) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
