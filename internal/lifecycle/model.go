package lifecycle

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"gatekeeper/internal/broker"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/runner"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/trace"
)

const opinionTimeout = 2 * time.Minute

func (j *job) brokerConfig() broker.Config {
	return broker.Config{Model: *j.gate.Model, Key: j.shared.getenv(j.gate.Model.KeyEnv), Limits: j.gate.Limits}
}

// serveModel gives the agent's step a broker, if the gate has a model. The
// function that it returns ends the broker, with all that it saw recorded.
func (j *job) serveModel(e *wire.Exec, streams *runner.Streams, recorder *trace.Recorder, stop func(gate.Reason)) (end func()) {
	model := j.gate.Model
	if model == nil {
		return func() {}
	}
	config := j.brokerConfig()
	config.Recorder, config.Stop = recorder, stop
	j.broker = broker.New(config)
	streams.Model, e.ModelPath = j.broker.Serve, broker.BasePath(model.API)
	e.Env = append(e.Env, "MODEL_NAME="+model.Name, "MODEL_API_KEY="+j.broker.StandIn())
	return func() {
		j.broker.Close()
		if waited := j.broker.Waited(); waited >= time.Second {
			j.warn(gate.Reasonf(gate.ModelSilent, "the last call to the model had no answer for %s", waited.Round(time.Second)))
		}
		for _, why := range j.broker.Refusals() {
			j.warn(gate.Reasonf(gate.ModelRefused, "a request to the model was not sent: %s", why))
		}
	}
}

func (j *job) modelTrouble() (gate.Reason, bool) {
	if j.broker == nil {
		return gate.Reason{}, false
	}
	return j.broker.Trouble()
}

// excuseAgent puts an agent's failure down to its model, if the model failed
// the last call: the agent then gives up, or retries until the clock runs out.
func (j *job) excuseAgent(err error) error {
	trouble, troubled := j.modelTrouble()
	if !troubled || err == nil {
		return err
	}
	reason := gate.ReasonOf(err, gate.Unfinished)
	if reason.Code != gate.AgentFailed && reason.Code != gate.WallClock {
		return err
	}
	trouble.Log = reason.Log
	j.addReason(trouble)
	return errStopped
}

// excuseIdleAgent does the same for an agent that exited 0 with nothing to show.
// One that did make a change is judged on it.
func (j *job) excuseIdleAgent() error {
	trouble, troubled := j.modelTrouble()
	switch {
	case !troubled:
		return nil
	case j.facts.Trace.Present && len(j.facts.Patch.Paths) > 0:
		j.warn(trouble)
		return nil
	}
	j.addReason(trouble)
	j.cutShort = true
	return errStopped
}

// secondOpinion asks the model why the gate failed. Nothing that comes of it
// changes the verdict.
func (j *job) secondOpinion() error {
	reasons := j.reasons()
	if j.gate.Model == nil || !j.gate.Model.SecondOpinion || gate.VerdictOf(reasons) != gate.Fail || j.interrupted.Err() != nil {
		return nil
	}
	j.progress("asking for a second opinion")
	if j.broker == nil {
		j.broker = broker.New(j.brokerConfig())
		j.broker.Close()
	}
	first := reasons[slices.IndexFunc(reasons, func(r gate.Reason) bool { return r.Code.Verdict() == gate.Fail })]
	ctx, cancel := context.WithTimeout(j.interrupted, opinionTimeout)
	defer cancel()
	opinion, err := j.broker.SecondOpinion(ctx, first.Message, j.excerpt(receipt.FilePatch, false), j.excerpt(first.Log, true))
	if err != nil {
		j.warn(gate.Reasonf(gate.NoSecondOpinion, "there is no second opinion: %v", err))
	}
	j.result.SecondOpinion = j.mask.String(opinion)
	return nil
}

// excerpt returns the start or the end of a file of the evidence, which is
// masked already, or nothing if there is no such file.
func (j *job) excerpt(name string, end bool) string {
	f, err := j.evidence.FS().Open(name)
	if err != nil {
		return ""
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && end {
		_, _ = io.CopyN(io.Discard, f, info.Size()-broker.OpinionInput) // an error comes again below
	}
	text, _ := io.ReadAll(io.LimitReader(f, broker.OpinionInput))
	return strings.ToValidUTF8(string(text), "")
}
