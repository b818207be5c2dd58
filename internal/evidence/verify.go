package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"gatekeeper/internal/receipt"
)

// Verify checks the folder against its receipt, and the receipt against its
// signature. It returns a sentence for each thing that does not hold. With nil
// trust a signature is optional, and proves no author.
func (rec *Record) Verify(trust *Trust) (author string, problems []string) {
	problems = rec.verifyFiles()
	author, err := rec.verifySignature(trust)
	if err != nil {
		problems = append(problems, err.Error())
	}
	return author, problems
}

// verifyFiles opens what the folder holds, never what the receipt names.
func (rec *Record) verifyFiles() (problems []string) {
	if rec.Running {
		return []string{"the gate is still running"}
	}
	if len(rec.Result.Files) == 0 {
		return []string{receipt.FileReceipt + " lists no files: the run never finished"}
	}
	if err := checkSizes(rec.FS); err != nil {
		return []string{err.Error()}
	}
	unseen := maps.Clone(rec.Result.Files)
	err := walkFiles(rec.FS, func(name string) error {
		want, listed := unseen[name]
		delete(unseen, name)
		if !listed {
			problems = append(problems, name+" is not listed in the receipt")
		} else if got, err := hashFile(rec.FS, name); err != nil {
			problems = append(problems, err.Error())
		} else if got != want {
			problems = append(problems, name+" was changed")
		}
		return nil
	})
	if err != nil {
		return append(problems, err.Error())
	}
	for _, name := range slices.Sorted(maps.Keys(unseen)) {
		problems = append(problems, name+" is missing")
	}
	return problems
}

func (rec *Record) verifySignature(trust *Trust) (author string, err error) {
	armored, err := readFile(rec.FS, receipt.FileSignature, maxKeyFile)
	switch {
	case errors.Is(err, fs.ErrNotExist) && trust == nil && rec.Result.Signer == "":
		return "", nil
	case errors.Is(err, fs.ErrNotExist):
		return "", errors.New(receipt.FileSignature + " is missing, so the receipt is not signed")
	case err != nil:
		return "", err
	}
	signature, err := sshsig.Unarmor(armored)
	// The decoder skips text around the signature, which nothing else would cover.
	squeeze := func(b []byte) []byte { return bytes.Join(bytes.Fields(b), nil) }
	if err != nil || !bytes.Equal(squeeze(armored), squeeze(sshsig.Armor(signature))) {
		return "", errors.New(receipt.FileSignature + " is not an SSH signature")
	}
	key := signature.PublicKey
	if sshsig.Verify(bytes.NewReader(rec.receipt), signature, key, signature.HashAlgorithm, namespace) != nil ||
		signature.Namespace != namespace {
		return "", fmt.Errorf("%s does not fit %s: one of the two was changed", receipt.FileSignature, receipt.FileReceipt)
	}
	if trust != nil {
		return trust.author(key)
	}
	if signer := rec.Result.Signer; signer != "" && signer != ssh.FingerprintSHA256(key) {
		return "", fmt.Errorf("%s was not made by key %s, which the receipt names", receipt.FileSignature, signer)
	}
	return "", nil
}

// VerifyRun checks that a run's folder holds every gate of one run, and nothing
// else. It finds nothing to say of a gate's folder.
func VerifyRun(dir string, records []*Record) (problems []string) {
	if !IsRun(dir, records) {
		return nil
	}
	newest := Newest(records)
	known := map[string]bool{}
	var expected []string
	for _, rec := range records {
		name, r := filepath.Base(rec.Dir), rec.Result
		known[name] = true
		expected = append(expected, r.RunGates...)
		if r.Gate != name {
			problems = append(problems, fmt.Sprintf("%s holds the evidence of gate %s", name, r.Gate))
		}
		if r.FirstRun() != newest.FirstRun() {
			problems = append(problems, fmt.Sprintf("%s is from run %s, and %s from run %s: verify each gate's folder on its own", name, r.Run, newest.Gate, newest.Run))
		}
	}
	slices.Sort(expected)
	for _, name := range slices.Compact(expected) {
		if !known[name] {
			problems = append(problems, fmt.Sprintf("the evidence of gate %s is missing", name))
		}
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return append(problems, err.Error())
	}
	for _, entry := range entries {
		if name := entry.Name(); !known[name] && !slices.Contains(receipt.RunReports(), name) {
			problems = append(problems, name+" is not part of the run's evidence")
		}
	}
	return problems
}

// Newest returns the receipt that was started last.
func Newest(records []*Record) *receipt.Result {
	return slices.MaxFunc(records, func(a, b *Record) int { return a.Result.Started.Compare(b.Result.Started) }).Result
}

// IsRun reports whether dir, from which records were opened, is a run's folder.
func IsRun(dir string, records []*Record) bool { return records[0].Dir != filepath.Clean(dir) }
