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
)

const opinionTimeout = 2 * time.Minute

// secondOpinion asks the model why the gate failed. Nothing that comes of it
// changes the verdict. b is the agent's broker, if it had one.
func (j *job) secondOpinion(ctx context.Context, b *broker.Broker) {
	if j.gate.Model == nil || !j.gate.Model.SecondOpinion || j.result.Verdict != gate.Fail || ctx.Err() != nil {
		return
	}
	if j.record.Kept != nil {
		return // Proving an earlier run's patch costs no call to the model.
	}
	j.progress("asking for a second opinion")
	if b == nil {
		b = broker.New(j.run.brokerConfig(j.gate))
		b.Close()
	}
	reasons := j.result.Reasons
	first := reasons[slices.IndexFunc(reasons, func(r gate.Reason) bool { return r.Code.Verdict() == gate.Fail })]
	ctx, cancel := context.WithTimeout(ctx, opinionTimeout)
	defer cancel()
	opinion, err := b.SecondOpinion(ctx, first.Message, j.excerpt(receipt.FilePatch, false), j.excerpt(first.Log, true))
	if err != nil {
		j.warn(gate.Reasonf(gate.NoSecondOpinion, "there is no second opinion: %v", err))
	}
	j.result.SecondOpinion = j.mask.String(opinion.Text)
	j.result.Cost.AddModel(j.gate.Model.Price, opinion.Usage)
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
