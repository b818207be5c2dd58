package view

import (
	"fmt"
	"io"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/replay"
)

// Replayed sets a replay's checks beside the recorded ones, and says why any differ.
func Replayed(w io.Writer, recorded *receipt.Result, run Run, opts Options) {
	p := &printer{w: w, color: opts.Color}
	pairs, verdict := replay.Compare(recorded, run.Result)
	if verdict != gate.Pass {
		p.causes(run)
	}
	rows := [][]span{{dim.of("CHECK"), dim.of("RECORDED"), dim.of("REPLAYED")}}
	for _, pair := range pairs {
		match := [...]span{replay.Unknown: yellow.of("? unknown"), replay.Different: red.of("✗ MISMATCH"), replay.Same: green.of("✓ same")}
		rows = append(rows, []span{plain.of(pair.Recorded.Name), checkEnd(pair.Recorded), checkEnd(pair.Replayed), match[pair.Match]})
	}
	p.line()
	p.table("", rows)
	p.line()
	then, now := hostWords(recorded.Host), hostWords(run.Result.Host)
	word := verdictSpan(verdict)
	switch verdict {
	case gate.Pass:
		p.line(word.style.of("REPRODUCED"), plain.f("  %s: each check ends on %s as it did on %s.", recorded.Gate, now, then))
	case gate.Fail:
		p.line(word.style.of("NOT REPRODUCED"), plain.f("  %s: a check ends differently on %s than it did on %s.", recorded.Gate, now, then))
		p.line(plain.of("It may lean on something that only that host has, or on a variable that --allow does not name."))
	default:
		p.line(word, plain.f("  %s: gatekeeper could not tell whether the checks end as recorded.", recorded.Gate))
	}
	p.line(plain.of("The recorded verdict was "), verdictSpan(recorded.Verdict), plain.of("."))
	p.leftBehind([]Run{run})
}

func checkEnd(c receipt.CheckResult) span {
	if c.Outcome == receipt.CheckFailed {
		return plain.of(fmt.Sprintf("failed (exit %d)", c.ExitCode))
	}
	return plain.of(outcomeWord(c.Outcome))
}
