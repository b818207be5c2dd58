package evidence

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Resume is [Begin] for a gate that goes on from verified evidence. The new folder
// takes that one's place, holds it whole in [receipt.DirEarlier], and starts with
// a copy of the files in carry.
//
// It is prepared beside the old one, so that a failure leaves that as it was.
func Resume(from *Record, carry []string, g *gate.Gate, r *receipt.Result, signer *Signer) (*Folder, error) {
	old := &Folder{path: from.Dir}
	f := &Folder{path: filepath.Join(filepath.Dir(from.Dir), ".resume-"+r.Run)}
	err := old.claim()
	defer old.lock.Close()
	if err == nil {
		err = f.prepareFrom(from, carry, g, r, signer)
	}
	if err == nil {
		err = f.replace(old.path)
	}
	if err != nil {
		f.lock.Close()
		f.space.releaseReserve()
		if _, moved := os.Lstat(filepath.Join(f.path, receipt.DirEarlier)); moved != nil {
			_ = os.RemoveAll(f.path) // it holds only copies
		}
		return nil, gate.Reasonf(gate.BadConfig, "cannot resume from %s: %v", from.Dir, err)
	}
	return f, nil
}

func (f *Folder) prepareFrom(from *Record, carry []string, g *gate.Gate, r *receipt.Result, signer *Signer) error {
	if now, _, err := readReceipt(from.FS); err != nil || !bytes.Equal(now, from.receipt) {
		return errors.New("another run has written there meanwhile")
	}
	if err := f.begin(g, r); err != nil {
		return err
	}
	for _, name := range carry {
		copied, err := f.Create(name)
		if err != nil {
			return err
		}
		if err := errors.Join(from.copyListed(copied, name), copied.Close()); err != nil {
			return err
		}
	}
	return f.Checkpoint(g, r, signer)
}

// replace puts the folder at path, with what was there inside it.
func (f *Folder) replace(path string) error {
	if err := os.Rename(path, filepath.Join(f.path, receipt.DirEarlier)); err != nil {
		return err
	}
	if err := os.Rename(f.path, path); err != nil {
		return fmt.Errorf("%w; the earlier evidence is now in %s", err, filepath.Join(f.path, receipt.DirEarlier))
	}
	f.path = path
	return nil
}

// copyListed copies a file, and fails unless those very bytes are what the receipt lists.
func (rec *Record) copyListed(to io.Writer, name string) error {
	file, err := rec.FS.Open(rec.locate(name))
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, sum), file); err != nil {
		return err
	}
	return rec.matches(name, sum.Sum(nil))
}

// ReadListed returns a file of at most limit bytes, or nil if the receipt does not list it.
func (rec *Record) ReadListed(name string, limit int64) ([]byte, error) {
	if _, listed := rec.Listed()[name]; !listed {
		return nil, nil
	}
	data, err := readFile(rec.FS, rec.locate(name), limit)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(data)
	return data, rec.matches(name, sum[:])
}

func (rec *Record) matches(name string, sum []byte) error {
	if fmt.Sprintf("%x", sum) != rec.Listed()[name] {
		return fmt.Errorf("%s was changed", name)
	}
	return nil
}

// Copy copies a run's folder, or a gate's, to a run's folder that holds none of
// its files yet. It returns where the copy is.
func Copy(dir, out string) (string, error) {
	records, err := Open(dir)
	if err != nil {
		return "", err
	}
	if !IsRun(dir, records) {
		out = filepath.Join(out, filepath.Base(records[0].Dir))
	}
	from, _ := filepath.Abs(dir)
	to, _ := filepath.Abs(out)
	switch rel, _ := filepath.Rel(from, to); {
	case rel == ".":
		return dir, nil
	case filepath.IsLocal(rel):
		err = errors.New("it lies inside that evidence")
	default:
		err = os.CopyFS(out, plainFS(dir))
	}
	if err != nil {
		return "", gate.Reasonf(gate.BadConfig, "cannot copy %s to %s: %v", dir, out, err).WithHint("choose a new folder with --out, or leave it out to resume in place")
	}
	return out, nil
}

// Trust returns the trust in this signer's key alone, or nil for a nil signer.
func (s *Signer) Trust() *Trust {
	if s == nil {
		return nil
	}
	return &Trust{path: "--sign-key", signers: []allowedSigner{{name: s.fingerprint(), key: s.public}}}
}
