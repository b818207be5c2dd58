package lease

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"gatekeeper/internal/credential"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/receipt"
)

// credentialFormat is the format of a credential's entry. A gatekeeper that
// knows only hosts sees that it is newer, and leaves it in the journal.
const credentialFormat = 2

// credentialEntry holds what is needed to revoke one credential. It never holds the value.
type credentialEntry struct {
	Format  int                `json:"format"`
	ID      string             `json:"id"`
	Program credential.Program `json:"program"`
}

func (j journal) credentialPrefix() string { return provider.NamePrefix + j.run() + "-credential-" }

func (j journal) isCredential(name string) bool { return strings.HasPrefix(name, j.credentialPrefix()) }

// Credential is a value that may have been minted, and must be revoked.
type Credential struct {
	Value string

	entry   credentialEntry
	journal journal
}

// Mint puts a new id in the journal, and then has the program mint for it. A
// credential that is not nil must be revoked, even when there is an error.
func (pool *Pool) Mint(ctx context.Context, program credential.Program) (*Credential, error) {
	own, err := pool.journal()
	if err != nil {
		return nil, err
	}
	id := fmt.Sprint(own.credentialPrefix(), pool.credentials.Add(1))
	c := &Credential{entry: credentialEntry{credentialFormat, id, program}, journal: own.journal}
	data, err := json.MarshalIndent(c.entry, "", "  ")
	if err == nil {
		err = own.writeEntry(id, data)
	}
	if err == nil && own.stopped() {
		err = own.stopReason()
	}
	if err != nil {
		own.forget(id)
		return nil, err
	}
	c.Value, err = program.Mint(ctx, id, func(group int) { pool.reaper.tell(mintNews{ID: id, Group: group}) })
	pool.reaper.tell(mintNews{ID: id, Value: []byte(c.Value)})
	if failure, ok := errors.AsType[*credential.Failure](err); ok && !failure.Started {
		own.forget(id)
		return nil, err
	}
	return c, err
}

// Revoke ends the credential. If that fails it stays in the journal, and the error says why.
func (c *Credential) Revoke(ctx context.Context) (receipt.Teardown, error) {
	t, err := c.entry.revoke(ctx, c.journal, c.Value)
	if err == nil {
		c.journal.forget(c.entry.ID)
	}
	return t, err
}

func (e credentialEntry) revoke(ctx context.Context, j journal, value string) (receipt.Teardown, error) {
	what := "credential " + e.Program.Secret
	action := receipt.Action{What: "revoke " + what, OK: true, Detail: e.ID}
	err := e.Program.Revoke(ctx, e.ID, value)
	if err == nil {
		return receipt.Teardown{Confirmed: true, Actions: []receipt.Action{action}}, nil
	}
	action.OK = false
	action.Detail = err.Error()
	return receipt.Teardown{Actions: []receipt.Action{action}, Left: []receipt.Left{{What: what, ID: e.ID, Remove: destroyCommand(j.run())}}}, err
}

// UntilStopped returns a context that ends when "destroy RUN" stops this run.
func (pool *Pool) UntilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	j, err := journalOf(pool.cfg.Home, pool.cfg.Run)
	if err != nil { // such a run can have no journal
		return context.WithCancel(ctx)
	}
	return j.untilStopped(ctx)
}

// finishCredential revokes a credential that its run did not.
func (pool *Pool) finishCredential(ctx context.Context, j journal, id string) Outcome {
	o := Outcome{Run: j.run(), Name: id, Credential: true}
	e, err := j.readCredential(id)
	switch {
	case errors.Is(err, fs.ErrNotExist): // another process has just revoked it
		o.Confirmed = true
		return o
	case err != nil:
		failed := receipt.Teardown{Actions: []receipt.Action{{What: "read the journal", Detail: err.Error()}}}
		o.Teardown = withLeftovers(failed, "credential "+id, destroyCommand(j.run()))
	default:
		o.Teardown, err = e.revoke(ctx, j, string(pool.minted[id].Value))
	}
	if err != nil {
		o.Hint = "if it has expired, or you have revoked it yourself, remove " + j.path(id+entrySuffix)
	}
	if said := credential.Said(err); said != "" {
		o.Hint += "\nthe program said: " + said
	}
	return o
}

func (j journal) readCredential(id string) (e credentialEntry, _ error) {
	path := j.path(id + entrySuffix)
	file, err := os.Open(path)
	if err != nil {
		return e, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return e, err
	}
	// The entry names a program to run, so whoever wrote it could act as this user.
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return e, fmt.Errorf("%s belongs to another user, who must run the command", path)
	}
	err = json.NewDecoder(file).Decode(&e)
	switch {
	case e.Format > credentialFormat:
		return e, fmt.Errorf("%s has format %d, which needs a newer gatekeeper", path, e.Format)
	case err != nil:
		return e, fmt.Errorf("%s is damaged: %w", path, err)
	case e.ID != id || e.Program.Path == "":
		return e, fmt.Errorf("%s is damaged: it is not the entry of %s", path, id)
	}
	return e, nil
}

// RevokeLeft revokes the credentials of the runs whose process is gone, and
// leaves their hosts alone. A dry run only lists them.
func (pool *Pool) RevokeLeft(ctx context.Context, dryRun bool) ([]Outcome, error) {
	all, err := journals(pool.cfg.Home)
	if err != nil {
		return nil, err
	}
	var outcomes []Outcome
	for _, j := range all {
		live, liveErr := j.live()
		names, namesErr := j.names()
		if err := errors.Join(liveErr, namesErr); err != nil {
			return outcomes, gate.Reasonf(gate.BadConfig, "read the journal: %v", err)
		}
		for _, id := range slices.DeleteFunc(names, func(name string) bool { return live || !j.isCredential(name) }) {
			o := Outcome{Run: j.run(), Name: id, Credential: true, Teardown: receipt.Teardown{Confirmed: true}}
			if !dryRun {
				if o = pool.finishCredential(ctx, j, id); o.Confirmed {
					j.forget(id)
					j.removeIfEmpty()
				}
			}
			outcomes = append(outcomes, o)
		}
	}
	return outcomes, nil
}
