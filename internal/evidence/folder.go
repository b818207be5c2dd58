// Package evidence writes, signs, reads and verifies what a run leaves behind.
package evidence

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

// tempReceipt is a receipt that has not yet taken the place of the last one.
const tempReceipt = ".receipt.tmp"

// Folder is the evidence of one gate, being written.
type Folder struct {
	path  string
	lock  *os.File
	space space
}

// Report is a file that is made from the result and the other files.
type Report struct {
	Name   string
	Render func(io.Writer, *gate.Gate, *receipt.Result, fs.FS) error
}

// Begin starts the evidence of g in <out>/<gate>, in place of an older run's.
// Until [Folder.Finish], the receipt there says blocked and unfinished,
// whatever r says.
func Begin(out string, g *gate.Gate, r *receipt.Result) (*Folder, error) {
	if g.Name != filepath.Base(g.Name) || strings.HasPrefix(g.Name, ".") || !filepath.IsLocal(g.Name) {
		return nil, fmt.Errorf("%q cannot name a folder of evidence", g.Name)
	}
	f := &Folder{path: filepath.Join(out, g.Name)}
	if err := f.begin(g, r); err != nil {
		f.lock.Close()
		f.space.releaseReserve()
		reason := gate.Reasonf(gate.BadConfig, "cannot write evidence to %s: %v", f.path, err)
		return nil, reason.WithHint("choose another folder with --out")
	}
	return f, nil
}

func (f *Folder) begin(g *gate.Gate, r *receipt.Result) error {
	if err := f.claim(); err != nil {
		return err
	}
	stale, err := f.olderEvidence()
	if err != nil {
		return err
	}
	// The older verdict goes before anything else does.
	encoded, err := encode(unfinished(r))
	if err != nil {
		return err
	}
	if err := f.replaceReceipt(encoded); err != nil {
		return err
	}
	if err := removeRunReports(filepath.Dir(f.path)); err != nil {
		return err
	}
	for _, name := range stale {
		if err := os.RemoveAll(filepath.Join(f.path, name)); err != nil {
			return err
		}
	}
	f.space.reserveIn(f.path)
	return errors.Join(f.writeGate(g), f.write(receipt.FileTask, g.Task), f.startAttempt())
}

// claim makes the folder and keeps other runs out of it.
func (f *Folder) claim() (err error) {
	if err := os.MkdirAll(f.path, 0o777); err != nil {
		return err
	}
	if info, err := os.Lstat(f.path); err != nil || !info.IsDir() {
		return errors.New("it is a link, not a folder")
	}
	if f.lock, err = os.Open(f.path); err != nil {
		return err
	}
	// A file system that has no locks is no reason to refuse.
	if err := syscall.Flock(int(f.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return errors.New("another run is writing there")
	}
	return nil
}

// olderEvidence lists what an older run left beside its receipt. It refuses a
// folder that holds anything else.
func (f *Folder) olderEvidence() ([]string, error) {
	entries, err := f.lock.ReadDir(-1)
	if err != nil {
		return nil, err
	}
	ours := map[string]bool{tempReceipt: true, finderFile: true}
	if _, older, err := readReceipt(plainFS(f.path)); err == nil {
		for _, name := range standardNames() {
			ours[name] = true
		}
		for name := range older.Files {
			ours[name] = true
		}
	}
	var stale []string
	for _, entry := range entries {
		if !ours[entry.Name()] {
			return nil, fmt.Errorf("it holds %q, which is not the evidence of an older run", entry.Name())
		}
		if entry.Name() != receipt.FileReceipt {
			stale = append(stale, entry.Name())
		}
	}
	return stale, nil
}

// finderFile is what macOS leaves in any folder that it has shown.
const finderFile = ".DS_Store"

func standardNames() []string {
	return []string{
		receipt.FileReceipt, receipt.FileSignature, receipt.FileGate, receipt.FileText, receipt.FileTask, receipt.FilePatch,
		receipt.FileTrace, receipt.FileNetwork, receipt.FileSteps, receipt.FileSent, receipt.FileAgentFingerprint,
		receipt.FileProofFingerprint, receipt.FileJUnit, receipt.FileSummary, receipt.FileReport, receipt.DirLogs,
		receipt.DirReports, receipt.DirTests, receipt.DirArtifacts, receipt.FileFeedback, receipt.FileRecord, receipt.DirAttempts, receipt.DirEarlier,
	}
}

// Path is where the folder is.
func (f *Folder) Path() string { return f.path }

// FS reads what has been written so far. It stays usable after Finish.
func (f *Folder) FS() fs.FS { return plainFS(f.path) }

// Create starts a file of the evidence, or empties it. Writes are not buffered.
// When the disk is full, logs give way to it.
func (f *Folder) Create(name string) (io.WriteCloser, error) {
	if !fs.ValidPath(name) {
		return nil, fmt.Errorf("%q cannot name a file of the evidence", name)
	}
	path := filepath.Join(f.path, name)
	if err := retry(f.space.giveUpAnything, func() error { return os.MkdirAll(filepath.Dir(path), 0o777) }); err != nil {
		return nil, err
	}
	return create(path, f.space.giveUpAnything)
}

// Finish completes the evidence: the gate as resolved, the reports, and last
// the receipt, with r.Files filled in. A lost log, or a report or a signature
// that fails, is returned as an error. It does not cost the receipt, but that
// receipt never says pass.
func (f *Folder) Finish(g *gate.Gate, r *receipt.Result, reports []Report, signer *Signer) error {
	defer f.lock.Close()
	r.Signer = ""
	if signer != nil {
		r.Signer = signer.fingerprint()
	}
	trouble := retry(f.space.giveUpLog, func() error { return f.writeGate(g) })
	reports = append([]Report{{receipt.FileSteps, stepsTable}}, reports...)
	for _, report := range reports {
		trouble = errors.Join(trouble, retry(f.space.giveUpLog, func() error {
			return render(filepath.Join(f.path, report.Name), func(w io.Writer) error { return report.Render(w, g, r, f.FS()) })
		}))
	}
	f.space.releaseReserve()
	giveUpReports := func() bool {
		for _, report := range reports {
			_ = os.Remove(filepath.Join(f.path, report.Name)) // it may never have been written
		}
		trouble = errors.Join(trouble, errors.New("the disk is full, so the reports were removed"))
		had := len(reports) > 0
		reports = nil
		return had
	}
	err := retry(func() bool { return f.space.giveUpLog() || giveUpReports() }, func() error {
		return f.seal(r, signer, errors.Join(trouble, f.space.lostLogs()))
	})
	if err := errors.Join(trouble, f.space.lostLogs(), err); err != nil {
		return fmt.Errorf("cannot finish the evidence in %s: %w", f.path, err)
	}
	return nil
}

// seal writes the receipt. trouble is what is already wrong with the evidence.
func (f *Folder) seal(r *receipt.Result, signer *Signer, trouble error) error {
	_ = os.Remove(filepath.Join(f.path, tempReceipt)) // left by an attempt that found the disk full
	r.Files = map[string]string{}
	err := walkFiles(f.FS(), func(name string) (err error) {
		r.Files[name], err = hashFile(f.FS(), name)
		return err
	})
	if err != nil {
		return err
	}
	encoded, err := encode(blockedBy(trouble, r))
	if err != nil {
		return err
	}
	var signErr error
	if signer != nil {
		var signature []byte
		if signature, signErr = signer.sign(encoded); signErr == nil {
			signErr = f.write(receipt.FileSignature, signature)
		}
	}
	if signErr != nil {
		_ = os.Remove(filepath.Join(f.path, receipt.FileSignature)) // a checkpoint's, if there is one
		if encoded, err = encode(blockedBy(errors.Join(trouble, signErr), r)); err != nil {
			return err
		}
	}
	return errors.Join(signErr, f.replaceReceipt(encoded))
}

// blockedBy returns the receipt of r. With any trouble, a pass becomes blocked.
func blockedBy(trouble error, r *receipt.Result) *receipt.Result {
	written := r.Receipt()
	if trouble != nil && written.Verdict == gate.Pass {
		written.Verdict = gate.Blocked
		written.Proof = []receipt.Proof{}
		written.Reasons = append(written.Reasons, gate.Reasonf(gate.Unfinished, "cannot complete the evidence: %v", trouble))
	}
	return written
}

func (f *Folder) write(name string, data []byte) error {
	return os.WriteFile(filepath.Join(f.path, name), data, 0o666)
}

func (f *Folder) replaceReceipt(encoded []byte) error {
	temp := filepath.Join(f.path, tempReceipt)
	_ = os.Remove(temp) // left by a killed run, and not to be written through if it is a link
	if err := f.write(tempReceipt, encoded); err != nil {
		return err
	}
	return os.Rename(temp, filepath.Join(f.path, receipt.FileReceipt))
}

func (f *Folder) writeGate(g *gate.Gate) error {
	data, err := encode(Recorded(g))
	if err != nil {
		return err
	}
	return f.write(receipt.FileGate, data)
}

// Recorded returns a copy of g as gate.json holds it, with no password in any address.
func Recorded(g *gate.Gate) *gate.Gate {
	recorded := *g
	recorded.Source.Repo = withoutCredentials(g.Source.Repo)
	// The gate.json of an older run lacks these settings.
	recorded.Attempts = max(g.Attempts, 1)
	if g.Agent != nil {
		agent := *g.Agent
		agent.MustFinish = new(!agent.MayStopEarly())
		recorded.Agent = &agent
	}
	if g.Model != nil {
		model := *g.Model
		model.BaseURL = withoutCredentials(model.BaseURL)
		recorded.Model = &model
	}
	return &recorded
}

func withoutCredentials(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.User == nil || !strings.HasPrefix(u.Scheme, "http") {
		return address
	}
	u.User = nil
	return u.String()
}

func encode[T gate.Gate | receipt.Result](value *T) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	err := enc.Encode(value)
	return buf.Bytes(), err
}

func render(path string, content func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(file, 64<<10)
	if err := errors.Join(content(w), w.Flush(), file.Close()); err != nil {
		_ = os.Remove(path) // half a report could mislead, and takes space
		return fmt.Errorf("write %s: %w", filepath.Base(path), err)
	}
	return nil
}

func stepsTable(w io.Writer, _ *gate.Gate, r *receipt.Result, _ fs.FS) error {
	cell := func(s string) string { return strings.ReplaceAll(text.Line(s), "\t", `\t`) }
	fmt.Fprintln(w, "name\texit_code\tlog\troom\tkind\tseconds")
	for _, s := range r.Steps {
		fmt.Fprintf(w, "%s\t%d\t%s\t%s\t%s\t%.3f\n", cell(s.Name), s.ExitCode, cell(s.Log), s.Room, s.Kind, s.Seconds)
	}
	return nil
}
