package verify

import (
	"fmt"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
)

// Gate is [Folder] for a command that acts on one gate's verdict. It accepts a
// run's folder only if that holds no other gate. The verdict must be one of
// those given, and a replay has none.
func Gate(dir string, trust *evidence.Trust, verdicts ...gate.Verdict) (*Report, error) {
	records, err := evidence.Open(dir)
	if err != nil {
		return nil, err
	}
	want := Demands{Trust: trust, Verdict: &verdicts[0]}
	for _, verdict := range verdicts {
		if verdict == records[0].Result.Verdict {
			want.Verdict = &verdict
		}
	}
	if len(records) > 1 {
		return nil, gate.Reasonf(gate.BadConfig, "%s holds the evidence of %d gates", dir, len(records)).
			WithHint("name the folder of one, such as %s", records[0].Dir)
	}
	report, err := Folder(dir, want)
	if err == nil && len(report.Gates) != 1 {
		return nil, fmt.Errorf("%s changed while it was read", dir)
	}
	return report, err
}
