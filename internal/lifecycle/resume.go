package lifecycle

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/verdict"
)

// This file writes what a later run needs to resume a gate, and takes it over again.

// checkpoint makes the evidence so far usable even if this run is killed.
func (r *recorder) checkpoint() {
	r.warning.Lock()
	sofar := *r.result
	r.warning.Unlock()
	if err := r.evidence.Checkpoint(r.run.forEvidence(r.gate), &sofar); err != nil {
		r.warn(gate.Reasonf(gate.LogLost, "if this run is killed, it may not be possible to resume it: %v", err))
	}
}

// keepWork puts the agent's end in the evidence, if it had its whole chance.
func (x *rooms) keepWork(r *room) {
	// Only a room that is closed has reported all its connections. An error comes again when all rooms are closed.
	if !verdict.AgentEnded(x.gate, x.record) || r.Close(x.graceCtx) != nil {
		return
	}
	r.record.Closed = true
	if err := x.writeWork(r.record); err != nil {
		x.warn(gate.Reasonf(gate.LogLost, "the agent's end is not on record, so --resume would run it again: %v", err))
		return
	}
	x.checkpoint()
}

func (x *rooms) writeWork(room *record.Room) (err error) {
	work := record.Work{SHA: x.record.Source.SHA, Tree: x.record.Patch.Tree, Room: room, Agent: x.record.Agent, Unportable: x.record.Patch.Unportable}
	if work.Network, work.Denied, err = x.network.sofar(); err != nil {
		return err
	}
	x.warning.Lock()
	work.Warnings = slices.DeleteFunc(slices.Clone(x.result.Warnings), func(w gate.Reason) bool { return slices.Contains(x.lasting, w) })
	x.warning.Unlock()
	data, err := work.Encode(x.mask.String)
	switch {
	case err != nil:
		return err
	case len(data) > record.MaxWork:
		return errors.New("its record is too large")
	case x.mask.String(string(data)) != string(data):
		return errors.New("its record would hold a secret")
	}
	return x.write(receipt.FileRecord, bytes.NewReader(data))
}

// resumeResult adds to a new receipt what it takes over from an earlier run.
func resumeResult(r *receipt.Result, start *record.Start) {
	r.Resumed = &receipt.Resumed{Run: start.Run, AgentKept: start.Work != nil}
	r.Inputs.SHA = start.SHA
	r.Attempt = len(start.Earlier) + 1
	r.FailedAttempts = start.Earlier
	r.Cost.Model = start.Cost
	r.AgentUsage = start.Spent
	if start.Tree != "" {
		r.Proved = &receipt.Proved{Tree: start.Tree}
	}
	if start.Work == nil {
		return
	}
	r.Agent = start.Preset
	r.Trace = &start.Work.Agent.Trace.TraceSummary
	r.Denied = start.Work.Denied
	for _, step := range start.Work.Room.Steps {
		r.Steps = append(r.Steps, step.Step)
	}
}

// takeOver starts the record from what an earlier run left.
func (r *recorder) takeOver(start *record.Start) {
	r.record = start.Resume(r.run.RunFrozen)
	r.feedback = start.Feedback
	if start.Work != nil {
		r.result.Warnings = append(r.result.Warnings, start.Work.Warnings...)
	}
}

// readKeptPatch reads the patch that the agent made in an earlier run.
func (j *job) readKeptPatch(ctx context.Context) (err error) {
	file, err := filepath.Abs(filepath.Join(j.evidence.Path(), receipt.FilePatch))
	if err != nil {
		return err
	}
	if j.inputs.patch, err = j.inputs.commit.ReadPatch(ctx, gate.Patch{File: file}); err != nil {
		return gate.Reasonf(gate.BadSource, "cannot read the agent's patch again: %v", err)
	}
	j.inputs.patch.Unportable = j.record.Kept.Unportable
	return j.keepPatch(ctx, j.inputs.patch)
}

// sameGivenPatch refuses a given patch that is not the one which the earlier run was to prove.
func (j *job) sameGivenPatch() error {
	if start := j.run.Resume[j.gate.Name]; start != nil && start.Tree != "" && start.Tree != j.inputs.patch.Tree {
		return gate.Reasonf(gate.BadConfig, "the change is no longer the one that run %s was to prove", start.Run).
			WithHint("to prove the new one, run apply without --resume")
	}
	return nil
}
