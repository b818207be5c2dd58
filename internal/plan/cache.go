package plan

import (
	"slices"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/glob"
)

// CacheRoom is where a setup with a cache runs. It is opened only when the host
// lacks that cache, and its setup is on record in the room that needed it.
func CacheRoom() Room { return Room{Role: "cache", Name: gate.CacheRoom} }

// PatchesCache reports whether a patch could change what the last of these
// setups saves. It could if it touches a key file of that setup or an earlier one.
func PatchesCache(setups []gate.Command, applied []string) bool {
	return slices.ContainsFunc(setups, func(setup gate.Command) bool {
		return setup.Cache != nil && slices.ContainsFunc(applied, glob.New(setup.Cache.Key).Admits)
	})
}
