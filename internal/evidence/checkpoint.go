package evidence

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Checkpoint replaces the unfinished receipt with one that also says how far the
// run has come, and lists the files that will not change any more. It is still
// blocked and unfinished, but a later run can verify it and resume from it.
func (f *Folder) Checkpoint(g *gate.Gate, r *receipt.Result, signer *Signer) error {
	recorded, err := encode(Recorded(g))
	if err != nil {
		return err
	}
	sofar := unfinished(r)
	if sofar.Checkpoint, err = f.hashSettledFiles(); err != nil {
		return err
	}
	sofar.Checkpoint[receipt.FileGate] = fmt.Sprintf("%x", sha256.Sum256(recorded))
	if signer != nil {
		sofar.Signer = signer.fingerprint()
	}
	encoded, err := encode(sofar)
	if err != nil {
		return err
	}
	if signer != nil {
		signature, err := signer.sign(encoded)
		if err == nil {
			err = f.write(receipt.FileSignature, signature)
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(f.write(receipt.FileGate, recorded), f.replaceReceipt(encoded))
}

func (f *Folder) hashSettledFiles() (map[string]string, error) {
	changing := []string{tempReceipt, receipt.FileGate, receipt.FileNetwork, receipt.FileSent}
	if _, err := fs.Stat(f.FS(), receipt.FileRecord); err != nil { // the agent has yet to end
		changing = append(changing, receipt.FilePatch, receipt.FileTrace)
	}
	sums := map[string]string{}
	return sums, walkFiles(f.FS(), func(name string) (err error) {
		if !slices.Contains(changing, name) && !strings.HasPrefix(name, receipt.DirEarlier+"/") {
			sums[name], err = hashFile(f.FS(), name)
		}
		return err
	})
}

// unfinished returns the receipt that stands for r until the run has ended.
func unfinished(r *receipt.Result) *receipt.Result {
	written := r.Receipt()
	written.Verdict = gate.Blocked
	written.Files = map[string]string{}
	if !slices.ContainsFunc(r.Reasons, func(r gate.Reason) bool { return r.Code == gate.Unfinished }) {
		written.Reasons = []gate.Reason{gate.Reasonf(gate.Unfinished, "the run has not finished, or was killed").
			WithHint("if it was killed, run: gatekeeper destroy")}
	}
	return written
}

// Unfinished reports whether the run has not completed this evidence.
func (rec *Record) Unfinished() bool { return len(rec.Result.Files) == 0 }

// Listed returns the files that the receipt vouches for, with their SHA-256. It
// is empty for a run that was killed before its first checkpoint.
func (rec *Record) Listed() map[string]string {
	if rec.Unfinished() {
		return rec.Result.Checkpoint
	}
	return rec.Result.Files
}

// locate returns where a listed file is. A run that was killed in [Folder.SetAside]
// has moved some files of its last checkpoint to the folder of that attempt.
func (rec *Record) locate(name string) string {
	if rec.Unfinished() {
		moved := path.Join(receipt.DirAttempt(rec.Result.Attempt), name)
		if sum, err := hashFile(rec.FS, moved); err == nil && sum == rec.Listed()[name] {
			return moved
		}
	}
	return name
}

// VerifyCheckpoint is [Record.Verify] for a run that was killed. Only the files
// in [Record.Listed] can be trusted after it, and the receipt only if there are some.
func (rec *Record) VerifyCheckpoint(trust *Trust) (problems []string) {
	switch {
	case rec.Running:
		return []string{"the gate is still running"}
	case rec.Result.Verdict != gate.Blocked:
		return []string{receipt.FileReceipt + " has a verdict, but lists no files"}
	case len(rec.Listed()) == 0:
		return nil
	}
	if err := checkSizes(rec.FS); err != nil {
		return []string{err.Error()}
	}
	for _, name := range slices.Sorted(maps.Keys(rec.Listed())) {
		if got, err := hashFile(rec.FS, rec.locate(name)); err != nil {
			problems = append(problems, err.Error())
		} else if got != rec.Listed()[name] {
			problems = append(problems, name+" was changed")
		}
	}
	if _, err := rec.verifySignature(trust); err != nil {
		problems = append(problems, err.Error())
	}
	return problems
}
