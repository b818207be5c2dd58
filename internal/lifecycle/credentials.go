package lifecycle

import (
	"context"
	"maps"
	"slices"
	"sync"

	"gatekeeper/internal/credential"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/lifecycle/lease"
	"gatekeeper/internal/receipt"
)

// credentials are the short-lived secrets of one gate.
type credentials struct {
	run      *run // the gate's own, in whose environment they appear
	programs []credential.Program
	minted   map[string]*lease.Credential // by secret; complete before any room opens
	revoked  func() receipt.Teardown      // revokes them the first time
}

// newCredentials mints nothing yet.
func newCredentials(shared *run, g *gate.Gate) *credentials {
	own := *shared
	c := &credentials{run: &own, minted: map[string]*lease.Credential{}}
	for _, name := range slices.Sorted(maps.Keys(shared.Credentials)) {
		if slices.Contains(secretNames(g), name) {
			c.programs = append(c.programs, shared.Credentials[name])
		}
	}
	own.LookupEnv = func(name string) (string, bool) {
		if minted := c.minted[name]; minted != nil {
			return minted.Value, true
		}
		return shared.LookupEnv(name)
	}
	c.revoked = sync.OnceValue(c.revoke)
	return c
}

// watch returns the gate's context. "destroy RUN" revokes the credentials of a
// run that is still going, and what then breaks must not be blamed on the change.
func (c *credentials) watch(ctx context.Context) (context.Context, context.CancelFunc) {
	if len(c.programs) == 0 {
		return ctx, func() {}
	}
	return c.run.pool.UntilStopped(ctx)
}

// mint gets the values. After a signal a program may go on until graceCtx ends,
// because some credentials can only be revoked by their value.
func (c *credentials) mint(ctx, graceCtx context.Context) error {
	defer func() {
		// A cancelled CI job has only seconds, so the revocation does not wait for the host's teardown.
		context.AfterFunc(ctx, func() { c.revoked() })
	}()
	for _, program := range c.programs {
		if err := ctx.Err(); err != nil {
			return err
		}
		minted, err := c.run.pool.Mint(graceCtx, program)
		if minted != nil {
			c.minted[program.Secret] = minted
		}
		if err != nil {
			c.show(program, err)
			reason := gate.ReasonOf(err, gate.BadCredential)
			reason.Message = "cannot mint " + program.Secret + ": " + reason.Message
			return reason
		}
	}
	return nil
}

func (c *credentials) revoke() receipt.Teardown {
	all := receipt.Teardown{Confirmed: true}
	for _, program := range c.programs {
		if minted := c.minted[program.Secret]; minted != nil {
			t, err := minted.Revoke(context.Background())
			c.show(program, err)
			all = joinTeardowns(all, t)
		}
	}
	return all
}

// show passes on what a failed program said, as an event that is in no evidence.
func (c *credentials) show(program credential.Program, err error) {
	if said := credential.Said(err); said != "" {
		c.run.warn(gate.Reasonf(gate.BadCredential, "the program for %s said: %s", program.Secret, said))
	}
}

func joinTeardowns(a, b receipt.Teardown) receipt.Teardown {
	return receipt.Teardown{Confirmed: a.Confirmed && b.Confirmed, Actions: slices.Concat(a.Actions, b.Actions), Left: slices.Concat(a.Left, b.Left)}
}

// warnOfUnusedCredentials catches a mistyped name, with which a gate would get
// the long-lived value from the environment.
func (r *run) warnOfUnusedCredentials(gates []*gate.Gate) {
	for _, name := range slices.Sorted(maps.Keys(r.Credentials)) {
		if !slices.ContainsFunc(gates, func(g *gate.Gate) bool { return slices.Contains(secretNames(g), name) }) {
			r.warn(gate.Reasonf(gate.BadCredential, "--credential %s is not used: no gate of this run lists that secret", name))
		}
	}
}
