package trace

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/shellmatch"
)

// maxBadLines is how many lines that are not steps are copied to the evidence.
const maxBadLines = 100

// agentFile is the state of reading TRACE_PATH.
type agentFile struct {
	seen     map[lineKey]bool
	badLines int

	// Since the file's start.
	size, lines, steps int
	pending            []byte // the line so far
	skipping           bool   // that line is too long
}

// lineKey tells a line that is read again from a new one.
type lineKey struct {
	position int // how many steps come before it
	sum      [sha256.Size]byte
}

// Write takes the next bytes of the agent's own trace. It never fails: what is
// wrong with a trace is among the facts.
func (r *Recorder) Write(p []byte) (int, error) {
	r.locked(func() {
		f := &r.file
		for piece := range bytes.Lines(p) {
			if f.size += len(piece); f.size > gate.MaxTrace {
				r.traceTooLarge()
				f.pending = nil
				return
			}
			piece, ended := bytes.CutSuffix(piece, []byte("\n"))
			if !f.skipping {
				f.pending = append(f.pending, piece...)
			}
			if len(trim(f.pending)) > gate.MaxTraceLine {
				r.tooLarge(fmt.Sprintf("line %d of the agent's trace is longer than %d MiB", f.lines+1, gate.MaxTraceLine>>20))
				f.pending = nil
				f.skipping = true
			}
			if ended {
				r.endLine(true)
			}
		}
	})
	return len(p), nil
}

// Rewind says that the agent replaced or truncated its trace, which is about to
// be written again from its start. A step that was already seen at the same
// position counts once, and none is forgotten.
func (r *Recorder) Rewind() {
	r.locked(func() {
		r.endLine(false)
		r.file.size = 0
		r.file.lines = 0
		r.file.steps = 0
	})
}

// endLine takes in the pending line. One that may have been read only in part
// is not blamed for its form.
func (r *Recorder) endLine(whole bool) {
	f := &r.file
	line := bytes.TrimSpace(trim(f.pending))
	f.pending = f.pending[:0]
	f.skipping = false
	f.lines++
	if len(line) == 0 || r.overLimit(&r.agent) {
		return
	}
	key := lineKey{f.steps, sha256.Sum256(line)}
	step, err := parseStep(line)
	if err != nil {
		r.badLine(key, string(line), err, whole)
		return
	}
	f.steps++
	if !f.seen[key] {
		f.seen[key] = true
		r.record(&r.agent, step)
	}
}

// badLine deals with a line that is not a step.
func (r *Recorder) badLine(key lineKey, line string, why error, whole bool) {
	f := &r.file
	where := fmt.Sprintf("line %d of the agent's trace", f.lines)
	if whole && r.facts.Problem == "" {
		r.facts.Problem = fmt.Sprintf("%s is not a step (%v): %s", where, why, r.excerpt(line))
	}
	if f.seen[key] {
		return
	}
	step := gate.TraceStep{Source: gate.ByAgent, Text: line}
	step.Banned = shellmatch.Banned(r.gate.Policy.BannedCommands, step)
	keep := whole && f.badLines < maxBadLines
	if step.Banned != "" {
		keep = keep || len(r.facts.Banned) < maxBanned
		r.banned(where, step.Banned, line)
	}
	if keep {
		f.seen[key] = true
		f.badLines++
		r.write(step)
	}
}

func trim(line []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimPrefix(line, []byte("\ufeff")), []byte("\r"))
}

// parseStep reads only tool and args: an agent does not get to say when a step
// ran or who saw it.
func parseStep(line []byte) (gate.TraceStep, error) {
	step := gate.TraceStep{Source: gate.ByAgent}
	dec := json.NewDecoder(bytes.NewReader(line))
	if line[0] != '{' || !json.Valid(line) {
		return step, errors.New("it is not one JSON object")
	}
	if _, err := dec.Token(); err != nil {
		return step, err
	}
	for dec.More() {
		key, err := dec.Token()
		if err != nil {
			return step, err
		}
		var value json.RawMessage
		if err := dec.Decode(&value); err != nil {
			return step, err
		}
		switch {
		case key == "args" && step.Args != nil:
			return step, errors.New(`it has "args" twice`)
		case key == "args":
			step.Args = value
		case key == "tool" && json.Unmarshal(value, &step.Tool) != nil:
			return step, errors.New(`its "tool" is not a string`)
		}
	}
	if step.Tool == "" {
		return step, errors.New(`it names no "tool"`)
	}
	return step, nil
}
