package replay

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
)

// ForShell rebuilds a gate from verified evidence, for a shell in one of its
// rooms. The notes say what the room may reach, and what it goes without.
func ForShell(rec *evidence.Record, room gate.Room, step gate.StepName, withPatch bool, opts Options) (_ *gate.Gate, notes []string, _ error) {
	recorded, err := rec.Gate()
	if err != nil {
		return nil, nil, err
	}
	dir, err := filepath.Abs(rec.Dir)
	if err != nil {
		return nil, nil, err
	}
	// A shell is of use even where no check ran, and needs every check's secrets and hidden files.
	result := *rec.Result
	result.Checks = slices.Clone(result.Checks)
	for i := range result.Checks {
		result.Checks[i].Outcome = receipt.CheckFailed
	}
	if !withPatch {
		result.Patch = nil
	}
	if result.Patch != nil && result.Patch.Withheld {
		return nil, nil, errors.New("its patch was withheld, because it held a secret; --no-patch opens the room without it")
	}
	isAgents := room == gate.WorkRoom && recorded.Agent != nil && len(recorded.Step(step).RedWith) == 0
	if isAgents {
		for i := range recorded.Checks {
			recorded.Checks[i].Secrets = nil
		}
	}
	g, withheld, err := Rebuild(dir, recorded, &result, opts)
	if err != nil {
		return nil, nil, err
	}
	for i := range g.Checks {
		g.Checks[i].RedWith = recorded.Checks[i].RedWith
	}
	if result.Patch == nil || len(result.Patch.Paths) == 0 {
		g.Patch = nil
	}
	hosts := g.Network.Check
	if isAgents {
		g.Agent = &gate.Agent{}
		for _, name := range recorded.Agent.Secrets {
			if slices.Contains(opts.Allow, name) {
				g.Agent.Secrets = append(g.Agent.Secrets, name)
			} else if !slices.Contains(withheld, name) {
				withheld = append(withheld, name)
			}
		}
		if !opts.Offline {
			g.Network.Agent = recorded.Network.Agent
		}
		hosts = g.Network.Agent
		if g.Task, err = fs.ReadFile(rec.FS, receipt.FileTask); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
	}
	if hosts = slices.Concat(g.Network.Setup, hosts); len(hosts) > 0 {
		notes = append(notes, fmt.Sprintf("the room may reach %s; --offline forbids that", strings.Join(hosts, ", ")))
	}
	if len(withheld) > 0 {
		notes = append(notes, fmt.Sprintf("the room goes without %s; --allow NAME passes one", strings.Join(withheld, ", ")))
	}
	return g, notes, nil
}
