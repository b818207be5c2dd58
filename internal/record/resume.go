package record

import (
	"bytes"
	"encoding/json"
	"fmt"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// Start is what a resumed gate takes over from verified evidence.
type Start struct {
	Run      string // in which the gate was first started
	SHA      string // empty if no commit is on record
	Tree     string // of the commit with a given patch, if that is on record
	Earlier  []receipt.FailedAttempt
	Feedback string // what the task of the attempt has gained
	Work     *Work  // nil unless the agent's end is on record
	Preset   *receipt.AgentFacts
	Cost     *receipt.ModelCost
	Spent    gate.Usage // by the agent, also in attempts that were cut off
}

// Work is the part of a record that only the agent could make again. It is
// written to the evidence when the agent has ended. The patch is not in it, but
// is read again from its own file.
type Work struct {
	Format     int
	SHA        string
	Tree       string // of the commit with the agent's patch
	Room       *Room
	Agent      *Agent
	Unportable []string
	Network    Network // the hosts up to then
	Denied     []gate.Connection
	Warnings   []gate.Reason
}

const (
	// workFormat must rise when a [Work] that an older build wrote would lack a fact that the verdict needs.
	workFormat = 1
	// MaxWork is the largest [Work] that is written or read, in bytes.
	MaxWork = 64 << 20
)

// Encode writes w down, with mask applied to the texts that no verdict depends
// on. The others stay as they are, because a mask could hide them from a rule.
func (w Work) Encode(mask func(string) string) ([]byte, error) {
	w.Format = workFormat
	data, err := json.Marshal(w)
	if err != nil {
		return nil, err
	}
	masked, err := DecodeWork(data) // a copy that shares nothing with the record
	if err != nil {
		return nil, err
	}
	for _, text := range masked.messages() {
		*text = mask(*text)
	}
	return json.Marshal(masked)
}

func (w *Work) messages() []*string {
	texts := []*string{&w.Agent.Trace.Problem}
	for i := range w.Agent.Trace.Banned {
		texts = append(texts, &w.Agent.Trace.Banned[i])
	}
	for i := range w.Agent.Stops {
		texts = append(texts, &w.Agent.Stops[i].Message, &w.Agent.Stops[i].Hint)
	}
	if trouble := w.Agent.ModelTrouble; trouble != nil {
		texts = append(texts, &trouble.Message, &trouble.Hint)
	}
	for _, step := range w.Room.Steps {
		if step.Report != nil {
			for i := range step.Report.Tests {
				texts = append(texts, &step.Report.Tests[i].Message)
			}
		}
	}
	return texts
}

// DecodeWork reads what [Work.Encode] wrote. It refuses a fact that this build would ignore.
func DecodeWork(data []byte) (*Work, error) {
	var w Work
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&w); err != nil {
		return nil, err
	}
	if w.Format != workFormat || w.Room == nil || w.Agent == nil || w.SHA == "" || w.Tree == "" {
		return nil, fmt.Errorf("it is not a whole record in format %d", workFormat)
	}
	return &w, nil
}

// Resume returns the record with which a resumed gate starts.
func (s *Start) Resume(runFrozen bool) *Record {
	rec := &Record{RunFrozen: runFrozen, Earlier: s.Earlier, Spent: s.Spent, Kept: s.Work}
	if s.Work != nil {
		rec.Rooms = []*Room{s.Work.Room}
		rec.Agent = s.Work.Agent
	}
	return rec
}
