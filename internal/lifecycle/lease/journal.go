package lease

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"gatekeeper/internal/provider"
)

// A run's journal is the folder HOME/journal/RUN:
//
//	lock       flocked by the run's process for as long as it lives
//	stop       made by "destroy RUN": the run may create no more hosts
//	NAME.json  an entry: one host, or one credential, that may exist
const (
	journalFormat = 1
	journalsDir   = "journal"
	lockFile      = "lock"
	stopFile      = "stop"
	entrySuffix   = ".json"
)

// entry holds what is needed to delete one host.
type entry struct {
	Format   int              `json:"format"`
	Provider string           `json:"provider"`
	Account  provider.Account `json:"account"`
	Claim    provider.Claim   `json:"claim"`
}

// journal is the folder of one run.
type journal string

func validRun(run string) bool {
	return run != "" && run[0] != '-' && strings.Trim(run, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

func journalOf(home, run string) (journal, error) {
	if !validRun(run) {
		return "", fmt.Errorf("%q is not a run's id, which looks like 20261225-184501-7f3a9c", run)
	}
	return journal(filepath.Join(home, journalsDir, run)), nil
}

// journals lists the runs below home, oldest first.
func journals(home string) ([]journal, error) {
	dir := filepath.Join(home, journalsDir)
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the journal: %w", err)
	}
	var all []journal
	for _, f := range files {
		if f.IsDir() && validRun(f.Name()) {
			all = append(all, journal(filepath.Join(dir, f.Name())))
		}
	}
	return all, nil
}

func (j journal) run() string             { return filepath.Base(string(j)) }
func (j journal) path(name string) string { return filepath.Join(string(j), name) }

// live reports whether the run's process still holds its lock. The probe is a
// shared lock, so two cleanups never mistake each other for the run.
func (j journal) live() (bool, error) {
	lock := flock.New(j.path(lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, err
}

func (j journal) gone() bool {
	_, err := os.Stat(string(j))
	return errors.Is(err, fs.ErrNotExist)
}

func (j journal) stop() error { return os.WriteFile(j.path(stopFile), nil, 0o600) }

func (j journal) stopped() bool {
	_, err := os.Stat(j.path(stopFile))
	return err == nil
}

// names lists the hosts and credentials that have an entry.
func (j journal) names() ([]string, error) {
	files, err := os.ReadDir(string(j))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, f := range files {
		if name, ok := strings.CutSuffix(f.Name(), entrySuffix); ok {
			names = append(names, name)
		}
	}
	return names, nil
}

func (j journal) read(name string) (entry, error) {
	path := j.path(name + entrySuffix)
	data, err := os.ReadFile(path)
	if err != nil {
		return entry{}, err
	}
	var e entry
	err = json.Unmarshal(data, &e)
	switch {
	case e.Format > journalFormat:
		return entry{}, fmt.Errorf("%s has format %d, which needs a newer gatekeeper", path, e.Format)
	case err != nil:
		return entry{}, fmt.Errorf("%s is damaged: %w", path, err)
	case e.Format != journalFormat || e.Claim.Run != j.run() || e.Claim.Name != name:
		// A claim without its marks would match hosts that are not ours.
		return entry{}, fmt.Errorf("%s is damaged: it is not the entry of %s", path, name)
	}
	return e, nil
}

func (j journal) write(e entry) error {
	data, err := json.MarshalIndent(e, "", "  ")
	if err != nil {
		return err
	}
	return j.writeEntry(e.Claim.Name, data)
}

// writeEntry replaces an entry, and returns once it would survive a power cut.
func (j journal) writeEntry(name string, data []byte) error {
	draft, err := os.OpenFile(j.path(name+".new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(append(data, '\n'))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), j.path(name+entrySuffix)); err != nil {
		return err
	}
	return syncDir(string(j))
}

// forget removes the entry of a host that is gone. If that fails, the next
// reader of the entry finds the host gone again.
func (j journal) forget(name string) { _ = os.Remove(j.path(name + entrySuffix)) }

// removeIfEmpty removes the journal of a run that has ended, unless it holds an entry.
func (j journal) removeIfEmpty() bool {
	names, err := j.names()
	return err == nil && len(names) == 0 && os.RemoveAll(string(j)) == nil
}

// ownJournal is the journal of this process's run.
type ownJournal struct {
	journal
	lock *flock.Flock
}

// createJournal locks the folder before it renames it into place. Otherwise
// another process could mistake it for the journal of a dead run.
func createJournal(home, run string) (*ownJournal, error) {
	j, err := journalOf(home, run)
	if err != nil {
		return nil, err
	}
	parent := filepath.Dir(string(j))
	draft := filepath.Join(parent, "."+run)
	if err := os.MkdirAll(draft, 0o700); err != nil {
		return nil, err
	}
	own := &ownJournal{j, flock.New(filepath.Join(draft, lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR))}
	if err = own.lock.Lock(); err == nil {
		err = os.Rename(draft, string(j))
	}
	if err == nil {
		err = errors.Join(syncDir(parent), syncDir(home))
	}
	if err != nil {
		own.unlock()
		return nil, errors.Join(err, os.RemoveAll(draft))
	}
	return own, nil
}

func (o *ownJournal) unlock() { _ = o.lock.Close() }

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
