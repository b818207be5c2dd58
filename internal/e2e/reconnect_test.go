//go:build linux

package e2e

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider/catalog"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
	"gatekeeper/internal/testkit/cloud"
	"gatekeeper/internal/testkit/engine"
	"gatekeeper/internal/testkit/model"
	"gatekeeper/internal/testkit/relay"
	"gatekeeper/internal/testkit/sshhost"
)

// relayed is a host whose connection to the runner passes through a relay.
type relayed struct {
	target
	network func() *relay.Relay // of the present host, once that is up
}

func relayedSSH(t *testing.T, login sshhost.Login) relayed {
	h := sshhost.Start(t, login)
	network := h.BehindRelay(t)
	return relayed{sshTarget(h), func() *relay.Relay { return network }}
}

func relayedCloud(t *testing.T) relayed {
	sshhost.Require(t)
	cached := sshhost.CachedRunner(testkit.Runner(t))
	var network atomic.Pointer[relay.Relay]
	api := cloud.Start(t, catalog.Hetzner, cloud.Options{NoSchema: true, Boot: func(ip, userData string) (func(), error) {
		behind := sshhost.FreeIP()
		machine, err := sshhost.Boot(behind, userData, cached)
		if err != nil {
			return nil, err
		}
		r, err := relay.Start(ip+":22", behind+":22", 0)
		if err != nil {
			machine.Stop()
			return nil, err
		}
		network.Store(r)
		return func() {
			r.Close()
			machine.Stop()
		}, nil
	}})
	return relayed{cloudTarget(api), network.Load}
}

func relayedDocker(t *testing.T, e *engine.Engine) relayed {
	socket := strings.TrimPrefix(e.Host, "unix://")
	own := filepath.Join(filepath.Dir(socket), fmt.Sprint(rand.Uint32()))
	network, err := relay.Start(own, socket, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(network.Close)
	host := dockerTarget(e)
	host.Env = []string{"DOCKER_HOST=unix://" + own}
	return relayed{host, func() *relay.Relay { return network }}
}

// Every step counts its runs and prints much. The agent also calls its model,
// is denied a host, and makes a file that is too large to come back in one reply.
const (
	countedStep   = `echo run >>~/runs; wc -l <~/runs; for part in 1 2 3; do seq ${part}00000 ${part}20000; sleep 0.05; done`
	countingAgent = countedStep + `
send() { address=${1#http://}; address=${address%%/*}; exec 3<>"/dev/tcp/${address%:*}/${address#*:}"; printf %b "$2" >&3; head -n 1 <&3; }
body='{"model":"m","max_tokens":9,"messages":[{"role":"user","content":"from the room"}]}'
for call in 1 2 3; do
  send "$MODEL_BASE_URL" "POST /v1/messages HTTP/1.1\r\nHost: m\r\nx-api-key: $MODEL_API_KEY\r\nContent-Type: application/json\r\nContent-Length: ${#body}\r\n\r\n$body"
  send "$HTTPS_PROXY" "CONNECT denied$call.invalid:443 HTTP/1.1\r\nHost: denied.invalid:443\r\n\r\n"
  sleep 0.05
done
seq 60000 >numbers
`
)

// outcome runs a gate with every kind of traffic, and describes all that must
// not depend on the connection. during is called once apply has started.
func (h relayed) outcome(t *testing.T, reconnect string, fails bool, during func(*process)) (description string, apply *process) {
	t.Helper()
	scripted := model.Start(t)
	check, codes := "; [ -e numbers ]", []gate.Code{}
	if fails {
		check, codes = "; false", []gate.Code{gate.CheckFailed}
	}
	p := h.project(t, fmt.Sprintf(`gate "g" {
  task = "Count."
  limits { wall_clock = "10m" }
  network { agent = ["allowed.invalid"] }
  setup "s" {
    run = %s
  }
  model {
    api      = "anthropic"
    base_url = %q
    key_env  = "ANTHROPIC_API_KEY"
  }
  agent {
    run = %s
  }
  check "c" {
    red_before = true
    run        = %s
  }
  policy { allowed_paths = ["numbers"] }
}`, heredoc(countedStep), scripted.URL, heredoc(countingAgent), heredoc(countedStep+check)), nil, reconnect)
	p.Env = append(p.Env, "ANTHROPIC_API_KEY="+model.Key)
	apply = p.start("apply", "--out", p.Out)
	during(apply)
	result := apply.ends(codes...)
	h.isClean(p, result)

	digest := func(file string) string {
		text := p.evidence("g", file)
		return fmt.Sprintf("%s: %d bytes, %x", file, len(text), sha256.Sum256([]byte(text)))
	}
	lines := []string{result.Verdict.String(), digest(receipt.FilePatch), fmt.Sprint("model calls: ", len(scripted.Requests()))}
	for _, step := range result.Steps {
		lines = append(lines, fmt.Sprintf("exit %d, %s", step.ExitCode, digest(step.Log)))
	}
	lines = append(lines, regexp.MustCompile(`"host":"denied\d\.invalid`).FindAllString(p.evidence("g", receipt.FileNetwork), -1)...)
	return strings.Join(lines, "\n"), apply
}

// calmRun is a run with no fault and no reconnect.
type calmRun struct {
	outcome string
	took    time.Duration
	bytes   int64
}

func (h relayed) calm(t *testing.T, fails bool) calmRun {
	var start time.Time
	var before int64
	outcome, _ := h.outcome(t, "", fails, func(apply *process) {
		apply.await("work room")
		start, before = time.Now(), h.network().Carried()
	})
	if !strings.Contains(outcome, "model calls: 3") || strings.Count(outcome, ".invalid") != 3 {
		t.Fatalf("the gate lacks some of its traffic:\n%s", outcome)
	}
	return calmRun{outcome, time.Since(start), h.network().Carried() - before}
}

// survives requires a run with faults to end as a calm one, and returns how often it reconnected.
func (h relayed) survives(t *testing.T, calm calmRun, reconnect string, faults func(*process)) int {
	t.Helper()
	fails := strings.HasPrefix(calm.outcome, gate.Fail.String())
	outcome, apply := h.outcome(t, fmt.Sprintf("reconnect = %q", reconnect), fails, faults)
	if outcome != calm.outcome {
		t.Errorf("got:\n%s\nwant:\n%s\n%s", outcome, calm.outcome, apply.Output())
	}
	return strings.Count(apply.Output(), "reconnected after")
}

// survivesCuts cuts the connection three times, spread over the run.
func (h relayed) survivesCuts(t *testing.T) {
	calm := h.calm(t, false)
	reconnected := h.survives(t, calm, "2m", func(apply *process) {
		apply.await("work room")
		network := h.network()
		var cut func(left int)
		cut = func(left int) {
			if left > 0 {
				network.After(calm.bytes/5, func() {
					network.Cut()
					cut(left - 1)
				})
			}
		}
		cut(3)
	})
	if reconnected == 0 {
		t.Error("the connection was never lost")
	}
}

func TestReconnectOnSSH(t *testing.T) {
	t.Parallel()
	relayedSSH(t, sshhost.AsSubuid).survivesCuts(t)
}

func TestRoomsGoOnWhileTheConnectionIsDown(t *testing.T) {
	t.Parallel()
	h := sshhost.Start(t, sshhost.AsSudo)
	network, host := h.BehindRelay(t), sshTarget(h)
	// The check prints 4 MB once the test has made a file in its room.
	p := host.project(t, checkOnly(`echo "now $((1 + 1))"; until [ -e /tmp/go ]; do sleep 0.05; done; seq 600000; touch /tmp/printed; sleep 0.5`), nil, `reconnect = "3m"`)
	apply := p.startApply().await("now 2")
	network.Refuse(true)
	network.Cut()
	apply.await("lost the connection")
	room := h.Must(t, `echo /proc/$(pgrep -of '[n]ow ')/root/tmp`)
	h.Must(t, "touch "+room+"/go && timeout 100 sh -c 'until [ -e $0/printed ] || [ ! -e $0 ]; do sleep 0.02; done' "+room)
	network.Refuse(false)
	result := apply.ends()
	host.isClean(p, result)
	if lines := strings.Count(p.evidence("g", result.Steps[0].Log), "\n"); lines != 600_001 {
		t.Errorf("the log has %d lines", lines)
	}
}

func TestAWallClockThatRunsOutInAnOutageIsNotTheChangesFault(t *testing.T) {
	t.Parallel()
	host := relayedSSH(t, sshhost.AsRoot)
	b := host.startBusyAgent(t, "10s", `reconnect = "3m"`)
	b.await("agent is busy")
	host.network().Refuse(true)
	host.network().Cut()
	// That is past the wall clock, and past the time that a stopped step usually has to end.
	time.Sleep(17 * time.Second)
	host.network().Refuse(false)
	host.isClean(b.p, b.wait().says("the wall clock of 10s ran out after the connection to the host had been down").ends(gate.ConnectionLost))
	if !strings.Contains(b.p.evidence("g", receipt.FilePatch), "+work") {
		t.Error("the agent's work is lost")
	}
}

func TestAnSSHHostCleansUpWhenReconnectRunsOut(t *testing.T) {
	t.Parallel()
	h := sshhost.Start(t, sshhost.AsRoot)
	network, host := h.BehindRelay(t), sshTarget(h)
	isGone := func(b busyAgent) {
		t.Helper()
		// Without reconnect, a silent connection is waited for during 30 s.
		eventually(t, 25*time.Second, "the host to clean up", func() bool {
			time.Sleep(300 * time.Millisecond)
			return len(host.Left(b.p)) == 0 && !b.lingers() && h.Must(t, "pgrep -f '[_]_runner' || true") == ""
		})
	}
	b := host.isBusy(host.startBusyAgent(t, "10m", `reconnect = "4s"`))
	b.signal(syscall.SIGKILL).wait()
	isGone(b)

	b = host.isBusy(host.startBusyAgent(t, "10m", `reconnect = "4s"`))
	network.Refuse(true)
	network.Stall()
	isGone(b)
	b.exits(receipt.ExitUnconfirmed).says(`not back within reconnect = "4s"`)
	if result := b.p.receipt("g"); result.Verdict != gate.Blocked || result.Reasons[0].Code != gate.ConnectionLost {
		t.Errorf("got %v: %+v", result.Verdict, result.Reasons)
	}
}

func TestADisposableHostDoesNotWaitForReconnect(t *testing.T) {
	t.Parallel()
	host := relayedCloud(t)
	b := host.isBusy(host.startBusyAgent(t, "10m", `reconnect = "1h"`))
	host.network().Cut()
	b.await("reconnected after").signal(syscall.SIGKILL).wait()
	eventually(t, 20*time.Second, "the reaper to end the server", func() bool { return len(host.Left(b.p)) == 0 && !b.lingers() })

	b = host.isBusy(host.startBusyAgent(t, "10m", `reconnect = "3s"`))
	host.network().Close()
	host.isClean(b.p, b.ends(gate.ConnectionLost))
}

// TestReconnectAtRandomMoments is "make test-reconnect".
func TestReconnectAtRandomMoments(t *testing.T) {
	runs, _ := strconv.Atoi(os.Getenv("RECONNECT_RUNS"))
	if runs == 0 {
		t.Skip("run it with: make test-reconnect")
	}
	seed, _ := strconv.ParseUint(os.Getenv("RECONNECT_SEED"), 10, 64)
	hosts := []struct {
		name string
		make func(*testing.T) relayed
	}{
		{"ssh as root", func(t *testing.T) relayed { return relayedSSH(t, sshhost.AsRoot) }},
		{"ssh with sudo", func(t *testing.T) relayed { return relayedSSH(t, sshhost.AsSudo) }},
		{"ssh without root", func(t *testing.T) relayed { return relayedSSH(t, sshhost.AsSubuid) }},
		{"cloud", relayedCloud},
		{"docker", func(t *testing.T) relayed { return relayedDocker(t, engine.Start(t)) }},
	}
	var mu sync.Mutex
	var tally []string
	t.Run("on", func(t *testing.T) {
		for i, kind := range hosts {
			t.Run(kind.name, func(t *testing.T) {
				t.Parallel()
				h := kind.make(t)
				calm := []calmRun{h.calm(t, false), h.calm(t, true)}
				for n := i; n < runs; n += len(hosts) {
					t.Run(strconv.Itoa(n), func(t *testing.T) {
						random := rand.New(rand.NewPCG(seed, uint64(n)))
						what := ""
						for what == "" && !t.Failed() {
							what = h.survivesRandomFault(t, random, calm[random.IntN(4)/3])
						}
						mu.Lock()
						defer mu.Unlock()
						tally = append(tally, what)
					})
				}
			})
		}
	})
	for _, what := range slices.Compact(slices.Sorted(slices.Values(tally))) {
		t.Logf("%3d runs: %s", len(slices.DeleteFunc(slices.Clone(tally), func(s string) bool { return s != what })), what)
	}
}

// survivesRandomFault breaks one run at a random time or byte, and says what
// happened. It returns "" if the run ended before that moment.
func (h relayed) survivesRandomFault(t *testing.T, random *rand.Rand, calm calmRun) string {
	faults := []struct {
		name string
		do   func(*relay.Relay)
	}{
		{"a cut", (*relay.Relay).Cut},
		{"a stall", (*relay.Relay).Stall},
		{"a delay of 3 s", func(r *relay.Relay) { r.Hold(3 * time.Second) }},
		{"a cut, with no way back for 3 s", func(r *relay.Relay) {
			r.Refuse(true)
			r.Cut()
			time.AfterFunc(3*time.Second, func() { r.Refuse(false) })
		}},
	}
	fault := faults[[]int{0, 0, 0, 1, 1, 1, 2, 3}[random.IntN(8)]]
	share, byTime := random.Float64(), random.IntN(2) == 0
	var struck atomic.Bool
	reconnected := h.survives(t, calm, "1m", func(apply *process) {
		// Only an ssh host's relay is there from the start and carries nothing else. An
		// engine's also carries the calls that make and delete the container.
		if h.Provider != catalog.SSH {
			apply.await("work room")
		}
		network := h.network()
		strike := func() {
			if h.Provider == catalog.SSH || !strings.Contains(apply.Output(), "tearing down") {
				struck.Store(true)
				fault.do(network)
			}
		}
		if !byTime {
			network.After(int64(share*float64(calm.bytes)), strike)
			return
		}
		select {
		case <-time.After(time.Duration(share * float64(calm.took))):
			strike()
		case <-apply.done:
		}
	})
	t.Logf("%s at %.2f of the run (by time: %v)", fault.name, share, byTime)
	switch {
	case !struck.Load():
		return ""
	case reconnected == 0:
		return fault.name + ", which was over by itself, or came in the first login or the last moment"
	}
	return fault.name + ", and it reconnected"
}
