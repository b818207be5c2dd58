package lifecycle

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

// newResult is the receipt of a gate that has not run.
func newResult(cfg Config, g *gate.Gate) *receipt.Result {
	r := &receipt.Result{
		Format: receipt.Format, Version: cfg.Version, Run: cfg.Run, Gate: g.Name, Started: time.Now().UTC(),
		Inputs: receipt.Inputs{TaskSHA256: fmt.Sprintf("%x", sha256.Sum256(g.Task)), ConfigSHA256: g.Config.SHA256},
		Host:   receipt.HostFacts{Provider: g.Host.Provider, Isolation: g.Host.Isolation()},
	}
	for _, c := range g.Checks {
		r.Checks = append(r.Checks, receipt.CheckResult{Name: c.Name, Outcome: receipt.CheckNotRun, Detail: "the run ended first", ExitCode: -1})
	}
	return r
}

// write fills a file of the evidence.
func (j *job) write(name string, content io.Reader) error {
	out, err := j.evidence.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Close())
}

// listed returns a path as one line of a list: as it is, or quoted if it has to be.
func listed(path string) string {
	if !text.Printable(path) || strings.HasPrefix(path, `"`) {
		return strconv.Quote(path)
	}
	return path
}

func (j *job) recordFiles() error {
	file, err := j.evidence.Create(receipt.FileSent)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	for _, path := range j.snapshot.Files() {
		fmt.Fprintln(out, listed(path))
	}
	return errors.Join(out.Flush(), file.Close())
}

// recordHost notes what became of the host, and returns the path of its log if it has one.
func (j *job) recordHost() (log string) {
	s, facts := j.site, &j.result.Host
	if s.lease.Host != nil {
		*facts = s.lease.Host.Facts()
	}
	facts.User, facts.Shared, facts.Arch = j.user, s.host.Shared, cmp.Or(s.arch, facts.Arch)
	return j.keepLog("host", s.log)
}

// keepLog records the log of work that is not a step, and returns its path unless it is empty.
func (j *job) keepLog(name string, said tail) string {
	if len(said) == 0 {
		return ""
	}
	out, log, err := j.evidence.Log(name)
	if err == nil {
		_, err = io.Copy(out, bytes.NewReader([]byte(j.mask.String(string(said)))))
		err = errors.Join(err, out.Close())
	}
	if err != nil {
		j.warn(gate.Reasonf(gate.LogLost, "cannot keep the %s log: %v", name, err))
	}
	return log
}

// verdict judges a gate that will do no more.
func (j *job) verdict() gate.Verdict {
	if !j.proved && len(j.reasons()) == 0 {
		j.addReason(gate.Reasonf(gate.Unfinished, "the gate ended before its checks"))
	}
	return gate.VerdictOf(j.reasons())
}

// finish gives the verdict and completes the evidence.
func (j *job) finish() {
	r := j.result
	r.Verdict = j.verdict()
	if err := j.evidence.Finish(j.gate, r); err != nil {
		// A PASS that cannot be shown is none. The second try records that, if anything can.
		j.addReason(gate.Reasonf(gate.Unfinished, "cannot complete the evidence: %v", err))
		r.Verdict = gate.VerdictOf(r.Reasons)
		_ = j.evidence.Finish(j.gate, r)
	}
	j.emit(event.Event{Type: event.GateFinished, Result: r, Evidence: j.evidence.Path()})
}
