// Package plan works out the rooms and steps that a gate needs. The lifecycle
// follows a plan, and the verdict demands proof of every part of it.
package plan

import (
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
)

// Role is what a room is for.
type Role string

// The roles, in the order in which their rooms are used.
const (
	// Baseline runs the tests blocks on the untouched commit.
	Baseline Role = "baseline"
	// Work runs the red checks and then the agent.
	Work Role = "work"
	// Red runs checks that must fail, on the commit with a part of the patch or none.
	Red Role = "red"
	// Proof runs every check on the commit with the patch.
	Proof Role = "proof"
	// Control repeats on the untouched commit what looked like tampering in the
	// proof room. It is opened only then.
	Control Role = "control"
)

// Room is a room that a gate needs. Each one starts with the gate's setups.
type Room struct {
	Role   Role
	Name   gate.Room
	With   []string // globs of the patch's files that a red room holds
	Checks []gate.Check
}

// ID tells the room from the gate's other rooms.
func (r Room) ID() string { return strings.Join(append([]string{string(r.Role)}, r.With...), "\n") }

// ControlRoom is the room with the role [Control].
func ControlRoom() Room { return Room{Role: Control, Name: gate.BaseRoom} }

// Rooms returns the rooms of a gate, in order. The last is the proof room.
func Rooms(g *gate.Gate, runFrozen bool) []Room {
	proof := Room{Role: Proof, Name: gate.ProofRoom, Checks: g.Checks}
	if g.Cold() {
		return []Room{proof}
	}
	baseline := Room{Role: Baseline, Name: gate.BaseRoom}
	work := Room{Role: Work, Name: gate.WorkRoom}
	var red []Room
	for _, c := range g.Checks {
		if c.Tests != nil && (c.Frozen == "" || runFrozen) {
			baseline.Checks = append(baseline.Checks, c)
		}
		switch {
		case !HasRedRun(c):
		case g.Agent != nil && len(c.RedWith) == 0:
			work.Checks = append(work.Checks, c)
		default:
			red = addRed(red, c)
		}
	}
	var rooms []Room
	if len(baseline.Checks) > 0 {
		rooms = append(rooms, baseline)
	}
	if g.Agent != nil {
		rooms = append(rooms, work)
	}
	return append(append(rooms, red...), proof)
}

// addRed gives a check a red room. A setup may build the tests, so each
// red_with needs a room of its own, which is patched before its setups.
func addRed(rooms []Room, c gate.Check) []Room {
	i := slices.IndexFunc(rooms, func(r Room) bool { return slices.Equal(r.With, c.RedWith) })
	if i < 0 {
		return append(rooms, Room{Role: Red, Name: gate.WorkRoom, With: c.RedWith, Checks: []gate.Check{c}})
	}
	rooms[i].Checks = append(rooms[i].Checks, c)
	return rooms
}

// HasRedRun reports whether a check has runs of the kind red. A tests block
// without red_with needs none, because its baseline shows what fails.
func HasRedRun(c gate.Check) bool { return len(c.RedWith) > 0 || c.RedBefore && c.Tests == nil }

// Repeats returns how often a check runs in each of its rooms.
func Repeats(c gate.Check) int { return max(c.Repeat, 1) }

// Skip says why a check is not to run in the proof room, or "" if it is.
func Skip(c gate.Check, changed []string, runFrozen bool) (why string) {
	switch {
	case c.Frozen != "" && !runFrozen:
		return "frozen: " + c.Frozen
	case len(c.WhenChanged) > 0 && !slices.ContainsFunc(changed, glob.New(c.WhenChanged).Match):
		return "the patch touches none of " + strings.Join(c.WhenChanged, ", ")
	}
	return ""
}

// NeedsFingerprint reports whether the proof room's fingerprint can affect the
// verdict. It must then be taken before any check can change the room.
func NeedsFingerprint(g *gate.Gate) bool { return g.Fingerprint != nil || len(g.Asserts) > 0 }
