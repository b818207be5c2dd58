package lifecycle

import (
	"errors"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/source"
	"gatekeeper/internal/verdict"
)

// This file holds the order of the steps in each kind of room.

// beforeProof runs a room that comes before the proof room: its setups, its
// checks and, in the work room, the agent.
func (x *rooms) beforeProof(r *room) error {
	if len(r.With) > 0 {
		if err := x.applyPart(r); err != nil {
			return err
		}
	}
	ready, err := x.setUp(r)
	if err != nil {
		return err
	}
	awaitFingerprint := x.takeFingerprint(r)
	defer awaitFingerprint()
	if !ready {
		return nil
	}
	for _, c := range r.Checks {
		kind := gate.KindRed
		if r.Role == plan.Baseline {
			kind = gate.KindBefore
		}
		if err := x.runCheck(r, kind, c); err != nil {
			return err
		}
	}
	if r.Role != plan.Work || !verdict.MayGoOn(x.gate, x.record) {
		return nil
	}
	// The patch is kept however the agent ends.
	err = x.runAgent(r)
	if x.record.Agent == nil {
		return err
	}
	awaitFingerprint()
	if collectErr := x.collect(r); err == nil {
		err = collectErr
	} else if collectErr != nil {
		err = errors.Join(err, collectErr)
	}
	return err
}

// applyWhole gives the proof room the patch, if there is one.
func (x *rooms) applyWhole(r *room) error {
	if len(x.record.Changed()) == 0 {
		return nil
	}
	return x.apply(r, x.inputs.patch, x.gate.Source.CommitPatch)
}

// prove runs the setups and every check in the proof room, which holds the commit and the patch alone.
func (x *rooms) prove(r *room) error {
	ready, err := x.setUp(r)
	if err != nil {
		return err
	}
	awaitFingerprint := x.takeFingerprint(r)
	defer awaitFingerprint()
	if !ready && !x.gate.Cold() {
		return nil
	}
	if plan.NeedsFingerprint(x.gate) {
		awaitFingerprint()
	}
	for _, c := range r.Checks {
		if plan.Skip(c, x.record.Changed(), x.run.RunFrozen) != "" {
			continue
		}
		if err := x.runCheck(r, gate.KindCheck, c); err != nil {
			return err
		}
		if c.Tests != nil && !x.gate.Cold() {
			if err := x.finishTests(r, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// runControl repeats on the untouched commit what looked like tampering.
func (x *rooms) runControl(r *room, control verdict.Control) error {
	if ready, err := x.setUp(r); !ready || err != nil {
		return err
	}
	for _, c := range control.Checks {
		c.Repeat = 1
		if err := x.runCheck(r, gate.KindBefore, c); err != nil {
			return err
		}
	}
	for _, target := range control.Canaries {
		if err := x.runCanary(r, target); err != nil {
			return err
		}
	}
	return nil
}

// applyPart applies those of the patch's files that a red room holds.
func (x *rooms) applyPart(r *room) error {
	part, err := x.inputs.patch.Subset(x.wall, r.With)
	if err != nil {
		return gate.ReasonOf(err, gate.BadSource)
	}
	defer part.Close()
	return x.apply(r, part, false)
}

func (x *rooms) apply(r *room, patch *source.Patch, commit bool) error {
	if err := r.Apply(x.wall, patch.File, commit); err != nil {
		return err
	}
	r.patch = patch
	r.record.Applied = patch.Facts.Paths
	return nil
}
