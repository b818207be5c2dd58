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
	job *job

	mu              sync.Mutex
	file            io.WriteCloser
	err             error
	allowed, denied map[string]bool
	failed          map[string]gate.Connection // the last attempt on an allowed host, if it failed
}

func newNetworkLog(j *job) (*networkLog, error) {
	file, err := j.evidence.Create(receipt.FileNetwork)
	if err != nil {
		return nil, err
	}
	return &networkLog{job: j, file: file, allowed: map[string]bool{}, denied: map[string]bool{}, failed: map[string]gate.Connection{}}, nil
}

func (n *networkLog) record(c gate.Connection) {
	j := n.job
	c.Host, c.Why, c.Fix = j.mask.String(c.Host), j.mask.String(c.Why), j.mask.String(c.Fix)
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
		if len(j.result.Denied) < maxDenied && !slices.ContainsFunc(j.result.Denied, same) {
			j.result.Denied = append(j.result.Denied, c)
		}
	}
	if len(n.allowed)+len(n.denied) > maxHosts {
		n.err = gate.Reasonf(gate.Unfinished, "the rooms tried to reach more than %d hosts", maxHosts)
	}
	if n.err != nil {
		j.stopRooms(n.err)
	}
}

// close also warns of the hosts that were allowed and did not answer, which a
// tool reports only as the proxy's 502.
func (n *networkLog) close() error {
	for _, host := range slices.Sorted(maps.Keys(n.failed)) {
		c := n.failed[host]
		n.job.warn(gate.Reasonf(gate.Unreachable, "%s was allowed during %s, but the host could not reach it: %s", host, c.Phase, c.Why))
	}
	return errors.Join(n.err, n.file.Close())
}

func (n *networkLog) hosts() (allowed, denied []string) {
	return slices.Sorted(maps.Keys(n.allowed)), slices.Sorted(maps.Keys(n.denied))
}
