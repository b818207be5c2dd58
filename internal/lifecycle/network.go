package lifecycle

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
)

const (
	// maxHosts bounds the memory that a room's look-ups can take. Assertions
	// need every name, so past it the gate stops.
	maxHosts = 50_000
	// maxDenied is how many denials the receipt lists; network.jsonl has them all.
	maxDenied = 50
)

// networkLog writes network.jsonl and gathers its facts.
type networkLog struct {
	recorder *recorder
	stop     func(error) // ends the rooms, when the log can take no more

	mu              sync.Mutex
	file            io.WriteCloser
	err             error
	allowed, denied map[string]bool
	refused         []gate.Connection          // the first denial of each phase, host and port
	failed          map[string]gate.Connection // the last attempt on an allowed host, if it failed
}

func newNetworkLog(r *recorder) (*networkLog, error) {
	file, err := r.evidence.Create(receipt.FileNetwork)
	if err != nil {
		return nil, err
	}
	n := &networkLog{recorder: r, file: file, allowed: map[string]bool{}, denied: map[string]bool{}, failed: map[string]gate.Connection{}}
	if kept := r.record.Kept; kept != nil {
		for _, host := range kept.Network.Allowed {
			n.allowed[host] = true
		}
		for _, host := range kept.Network.Denied {
			n.denied[host] = true
		}
		n.refused = slices.Clone(kept.Denied)
	}
	return n, nil
}

// sofar returns the hosts and the denials up to now. An error means that some are missing.
func (n *networkLog) sofar() (record.Network, []gate.Connection, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	hosts := record.Network{Allowed: slices.Sorted(maps.Keys(n.allowed)), Denied: slices.Sorted(maps.Keys(n.denied))}
	return hosts, slices.Clone(n.refused), n.err
}

func (n *networkLog) record(c gate.Connection) {
	n.recorder.maskEach(&c.Host, &c.Why, &c.Fix)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.err != nil {
		return
	}
	n.err = json.NewEncoder(n.file).Encode(c)
	if c.Allowed {
		n.allowed[c.Host] = true
		if c.Why == "" {
			delete(n.failed, c.Host)
		} else if len(n.failed) < maxDenied {
			n.failed[c.Host] = c
		}
	} else {
		n.denied[c.Host] = true
		same := func(old gate.Connection) bool {
			return old.Phase == c.Phase && old.Host == c.Host && old.Port == c.Port
		}
		if len(n.refused) < maxDenied && !slices.ContainsFunc(n.refused, same) {
			n.refused = append(n.refused, c)
		}
	}
	if len(n.allowed)+len(n.denied) > maxHosts {
		n.err = gate.Reasonf(gate.Unfinished, "the rooms tried to reach more than %d hosts", maxHosts)
	}
	if n.err != nil {
		n.stop(n.err)
	}
}

// close puts the hosts on record. It also warns of those that were allowed and
// did not answer, because a tool reports that only as the proxy's 502.
func (n *networkLog) close() error {
	for _, host := range slices.Sorted(maps.Keys(n.failed)) {
		c := n.failed[host]
		n.recorder.warn(gate.Reasonf(gate.Unreachable, "%s was allowed during %s, but the host could not reach it: %s", host, c.Phase, c.Why))
	}
	hosts, _, err := n.sofar()
	if err := errors.Join(err, n.file.Close()); err != nil {
		return err
	}
	n.recorder.record.Network = &hosts
	return nil
}
