package wire

import (
	"time"

	"gatekeeper/internal/gate"
)

// RoomCache is set in [Open] for every room of a gate that has a setup cache.
type RoomCache struct {
	// OnlyFiles makes the checkout hold Files and Folders, in place of the commit.
	OnlyFiles bool
	Files     []gate.File
	Folders   []string
}

// CacheCall is what an [Exec] does with a setup's cache. Exactly one field is set.
type CacheCall struct {
	Find    *CacheKey     // runs nothing, and says whether the host has the cache
	Save    *SaveCache    // runs the setup, ends the room, and saves what the setup wrote
	Restore *RestoreCache // gives the room a copy, in place of running the setup
}

// CacheKey names a cache.
type CacheKey struct {
	ID   string        // a hash of all that could change the setup's result
	Keep time.Duration // zero for a cache that ends with the run
}

// SaveCache says what to save of a setup that succeeds.
type SaveCache struct {
	Key            CacheKey // with no ID, the copy is for one room alone
	Commit         string
	Checkout, Home []string // globs
	Skip           []string // files of the checkout that are never saved
	Secrets        []string // a copy that holds one of these is for one room alone
}

// RestoreCache names what to copy into a room.
type RestoreCache struct {
	Name string // see [CacheResult]
	// Backdate makes the copied files older than the checkout, so that no build
	// tool takes them for up to date by their time.
	Backdate bool
	// Unseen are files of the checkout that the setup did not see as they are here.
	// If the copy would replace one of them, nothing is copied.
	Unseen []string
}

// CacheResult is how a [CacheCall] went.
type CacheResult struct {
	Name     string // under which the host holds the copy; empty if it holds none
	Commit   string // at which it was written
	Restored bool   // the room has its whole copy
	Replaces string // the unseen file for whose sake nothing was copied
	Problem  string // what the operator should be warned of
}
