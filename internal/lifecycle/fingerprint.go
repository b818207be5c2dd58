package lifecycle

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"time"

	"gatekeeper/internal/fingerprint"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/runner"
	"gatekeeper/internal/runner/wire"
)

const fingerprintTimeout = time.Minute

// takeFingerprint starts to take a room's fingerprint beside its steps. It is on
// record once the function that it returns has been called.
//
// The evidence holds two: the proof room's, and that of the agent's room or,
// with no agent, of the first room.
func (x *rooms) takeFingerprint(r *room) (await func()) {
	role, file := "agent", receipt.FileAgentFingerprint
	taken := slices.ContainsFunc(x.record.Rooms, func(other *record.Room) bool { return other.Fingerprint != nil })
	switch {
	case r.Role == plan.Proof:
		role, file = "proof", receipt.FileProofFingerprint
	case r.Role != plan.Work && (x.gate.Agent != nil || taken):
		return func() {}
	}
	done := make(chan fingerprint.Fingerprint, 1)
	go func() { done <- x.readFingerprint(r, role, file) }()
	return sync.OnceFunc(func() { r.record.Fingerprint = <-done })
}

func (x *rooms) readFingerprint(r *room, role, file string) fingerprint.Fingerprint {
	var said bytes.Buffer
	exit, err := r.Exec(x.wall, wire.Exec{Script: fingerprint.Script(role), Timeout: fingerprintTimeout},
		runner.Streams{Output: writerFunc(func(p []byte) {
			if said.Len() <= fingerprint.MaxSize {
				said.Write(p)
			}
		})})
	if err != nil || x.wall.Err() != nil {
		return nil // the steps meet the same end
	}
	text := []byte(x.mask.String(said.String()))
	taken, err := fingerprint.Parse(text)
	if err = errors.Join(err, x.write(file, bytes.NewReader(text))); err != nil || exit.Code != 0 {
		x.warn(gate.Reasonf(gate.BadFingerprint, "the %s room's fingerprint is incomplete (exit code %d): %v", r.Name, exit.Code, err))
	}
	return taken
}
