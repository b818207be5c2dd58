package verdict

import (
	"gatekeeper/internal/gate"
	"gatekeeper/internal/plan"
	"gatekeeper/internal/record"
)

// cacheHolds demands proof that a room got what the i-th setup wrote, if that
// setup succeeded in the cache room, and that the copy suits the room's patch.
func (j *judge) cacheHolds(i int, room *record.Room, s record.Step) bool {
	if s.Cache == nil && !s.Cached {
		return true // It ran in the room itself.
	}
	setup := j.gate.Setups[i]
	holds := setup.Cache != nil && s.Cache != nil && s.Cache.Copied
	if holds && plan.PatchesCache(j.gate.Setups[:i+1], room.Applied) {
		holds = s.Cache.Patched && !s.Cached
	}
	if s.Cached {
		holds = holds && s.CacheCommit != ""
	}
	return j.need(holds, "the cache of setup %q", setup.Name)
}

// inCacheRoom adds to the failure of a setup what follows from its having run in the cache room.
func (j *judge) inCacheRoom(reason gate.Reason, setup gate.Command, s record.Step) gate.Reason {
	if s.Cache == nil || setup.Cache == nil {
		return reason
	}
	if !s.Cache.Patched && !j.gate.Cold() {
		reason.Code = gate.SetupBlocked // The change was not there to break it.
	}
	hint := "a setup with a cache sees only its key files: add to key each file that it needs"
	if setup.Cache.WholeCheckout {
		hint = "a setup with whole_checkout must succeed on the commit, without the patch and the hidden tests"
	}
	switch {
	case s.TimedOut, setup.Cache.WholeCheckout && (s.Cache.Patched || j.gate.Cold()):
	case reason.Hint == "":
		reason.Hint = hint
	default:
		reason.Hint += "; also, " + hint
	}
	return reason
}
