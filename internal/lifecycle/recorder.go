package lifecycle

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gatekeeper/internal/event"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/record"
	"gatekeeper/internal/redact"
	"gatekeeper/internal/text"
)

// recorder is where one gate's run is written down: its record, its evidence and
// its events. Only warn and emit may be called concurrently.
type recorder struct {
	run      *run
	gate     *gate.Gate
	record   *record.Record
	result   *receipt.Result
	evidence Evidence
	mask     *redact.Masker // nil until the secrets are known
	feedback string         // what the task has gained from the last attempt

	warning sync.Mutex    // guards the result's warnings, and lasting
	lasting []gate.Reason // the warnings that hold for every attempt
}

// task returns the task of the attempt that is on record.
func (r *recorder) task() []byte {
	if r.feedback == "" {
		return r.gate.Task
	}
	return slices.Concat(r.gate.Task, []byte("\n\n"+r.feedback))
}

func (r *recorder) emit(e event.Event) {
	e.Gate = r.gate.Name
	r.run.emit(e)
}

func (r *recorder) progress(format string, args ...any) {
	r.emit(event.Event{Type: event.Progress, Message: fmt.Sprintf(format, args...)})
}

func (r *recorder) warn(w gate.Reason) {
	r.maskEach(&w.Message, &w.Hint)
	r.warning.Lock()
	if !slices.Contains(r.result.Warnings, w) {
		r.result.Warnings = append(r.result.Warnings, w)
	}
	r.warning.Unlock()
	r.emit(event.Event{Type: event.Warned, Warning: &w})
}

// warnOfSource is warn for what holds in every attempt.
func (r *recorder) warnOfSource(w gate.Reason) {
	r.maskEach(&w.Message, &w.Hint)
	r.warning.Lock()
	r.lasting = append(r.lasting, w)
	r.warning.Unlock()
	r.warn(w)
}

func (r *recorder) maskEach(texts ...*string) {
	for _, s := range texts {
		*s = r.mask.String(*s)
	}
}

func (r *recorder) maskAll(texts []string) []string {
	masked := make([]string, len(texts))
	for i, s := range texts {
		masked[i] = r.mask.String(s)
	}
	return masked
}

// write fills a file of the evidence with content that holds no secret.
func (r *recorder) write(name string, content io.Reader) error {
	out, err := r.evidence.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Close())
}

// keepLog records the log of work that is not a step, and returns its path unless it is empty.
func (r *recorder) keepLog(name string, said tail) string {
	if len(said) == 0 {
		return ""
	}
	out, log, err := r.evidence.Log(name)
	if err == nil {
		_, err = io.WriteString(out, r.mask.String(string(said)))
		err = errors.Join(err, out.Close())
	}
	if err != nil {
		r.warn(gate.Reasonf(gate.LogLost, "cannot keep the %s log: %v", name, err))
	}
	return log
}

// pathList returns paths one to a line. A path that is not plain text is quoted.
func pathList(paths []string) string {
	var list strings.Builder
	for _, path := range paths {
		if !text.Printable(path) || strings.HasPrefix(path, `"`) {
			path = strconv.Quote(path)
		}
		list.WriteString(path + "\n")
	}
	return list.String()
}
