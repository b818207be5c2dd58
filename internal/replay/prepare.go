package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/verify"
)

// Plan is what can be replayed of some evidence.
type Plan struct {
	Gates    []*gate.Gate
	Recorded []*receipt.Result // of each gate
	Refused  []error           // why each of the others cannot be
	Notes    []string          // what the gates may reach, and what they go without
}

// Prepare rebuilds each gate of verified evidence. The new evidence is to go to out.
func Prepare(verified *verify.Report, out string, opts Options) (*Plan, error) {
	plan := &Plan{}
	for _, found := range verified.Gates {
		if overwrites(out, found.Record) {
			return nil, gate.Reasonf(gate.BadConfig, "--out %s would replace the evidence that is to be replayed", out).WithHint("choose another folder")
		}
		if err := plan.add(found.Record, opts); err != nil {
			plan.Refused = append(plan.Refused, fmt.Errorf("cannot replay gate %s: %w", found.Result.Gate, err))
		}
	}
	return plan, nil
}

func overwrites(out string, rec *evidence.Record) bool {
	was, _ := os.Stat(rec.Dir)
	return out != "" && slices.ContainsFunc([]string{out, filepath.Join(out, rec.Result.Gate)}, func(dir string) bool {
		now, err := os.Stat(dir)
		return err == nil && os.SameFile(was, now)
	})
}

func (p *Plan) add(rec *evidence.Record, opts Options) error {
	recorded, err := rec.Gate()
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(rec.Dir)
	if err != nil {
		return err
	}
	g, withheld, err := Rebuild(dir, recorded, rec.Result, opts)
	if err != nil {
		return err
	}
	if hosts := slices.Concat(g.Network.Setup, g.Network.Check); len(hosts) > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("gate %s may reach %s; --offline forbids that", g.Name, strings.Join(hosts, ", ")))
	}
	if len(withheld) > 0 {
		p.Notes = append(p.Notes, fmt.Sprintf("gate %s goes without %s; --allow NAME passes one", g.Name, strings.Join(withheld, ", ")))
	}
	p.Gates = append(p.Gates, g)
	p.Recorded = append(p.Recorded, rec.Result)
	return nil
}

// ExitCode is the exit code of a replay in which the gates ended with these results.
func (p *Plan) ExitCode(replayed []*receipt.Result) int {
	var outcomes []*receipt.Result
	for i, r := range replayed {
		_, verdict := Compare(p.Recorded[i], r)
		outcomes = append(outcomes, &receipt.Result{Verdict: verdict, Teardown: r.Teardown})
	}
	code := receipt.ExitCode(outcomes)
	if code == receipt.ExitPass && len(p.Refused) > 0 {
		return receipt.ExitBlocked
	}
	return code
}
