package lifecycle

import (
	"bytes"
	"errors"
	"sync"
	"time"

	"gatekeeper/internal/fingerprint"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner"
	"gatekeeper/internal/runner/wire"
)

const fingerprintTimeout = time.Minute

// room is an open room of the gate's.
type room struct {
	*runner.Room
	name gate.Room
}

// open makes a room that holds the commit. The gate closes it at the latest when it ends.
func (j *job) open(name gate.Room) (room, error) {
	o := wire.Open{
		User: j.user, Room: name, Checkouts: j.checkouts, Dir: j.snapshot.Dir, Env: j.roomEnv(),
		Track: name == gate.WorkRoom && j.gate.Agent != nil, Ignore: j.gate.Policy.IgnorePaths,
	}
	if name == gate.WorkRoom {
		o.Preset = j.preset.key
	}
	opened, err := j.site.client.Open(j.wall, o, j.network.record)
	if err != nil {
		return room{}, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.rooms = append(j.rooms, opened)
	return room{opened, name}, nil
}

// openAhead opens a room while other work goes on.
func (j *job) openAhead(name gate.Room) (wait func() (room, error)) {
	wait = sync.OnceValues(func() (room, error) { return j.open(name) })
	j.aside.Go(func() { _, _ = wait() }) // the caller asks again
	return wait
}

// closeRooms ends every room. A gate cannot pass unless they all lasted until
// now and reported their every connection.
func (j *job) closeRooms() (err error) {
	j.aside.Wait()
	for _, r := range j.rooms {
		if closeErr := r.Close(j.linger); err == nil {
			err = closeErr
		}
	}
	if j.network != nil {
		err = errors.Join(err, j.network.close())
	}
	return err
}

// takeFingerprint starts to take a room's fingerprint beside its steps.
func (j *job) takeFingerprint(r room) (wait func() fingerprint.Fingerprint) {
	role, file := "agent", receipt.FileAgentFingerprint
	if r.name == gate.ProofRoom {
		role, file = "proof", receipt.FileProofFingerprint
	}
	wait = sync.OnceValue(func() fingerprint.Fingerprint {
		var said bytes.Buffer
		exit, err := r.Exec(j.wall, wire.Exec{Script: fingerprint.Script(role), Timeout: fingerprintTimeout},
			runner.Streams{Output: writerFunc(func(p []byte) {
				if said.Len() <= fingerprint.MaxSize {
					said.Write(p)
				}
			})})
		if err != nil || j.wall.Err() != nil {
			return nil // the steps meet the same end
		}
		text := []byte(j.mask.String(said.String()))
		taken, err := fingerprint.Parse(text)
		if err = errors.Join(err, j.write(file, bytes.NewReader(text))); err != nil || exit.Code != 0 {
			j.warn(gate.Reasonf(gate.BadFingerprint, "the %s room's fingerprint is incomplete (exit code %d): %v", r.name, exit.Code, err))
		}
		return taken
	})
	j.aside.Go(func() { wait() })
	return wait
}
