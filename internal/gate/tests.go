package gate

// Tests holds what a tests block declares beyond a check. Defaults are already
// filled in. Globs are matched as in .gitignore, from the repository's root.
type Tests struct {
	Framework         string   `json:"framework"`
	Paths             []string `json:"paths"` // the pinned files
	MayChange         []string `json:"may_change,omitempty"`
	Hidden            []string `json:"hidden,omitempty"`
	HiddenPatch       string   `json:"hidden_patch,omitempty"` // the text of a diff
	MustPass          []string `json:"must_pass,omitempty"`
	MustFail          []string `json:"must_fail,omitempty"`
	IgnoreOldFailures bool     `json:"ignore_old_failures,omitempty"`
}

// HasHidden reports whether some of the tests are kept from the agent.
func (t *Tests) HasHidden() bool { return len(t.Hidden) > 0 || t.HiddenPatch != "" }

// TestChanges lists the ids of the tests that a change affected, sorted.
type TestChanges struct {
	Fixed   []string `json:"fixed"`   // failed before, or could not load, and pass now
	Broken  []string `json:"broken"`  // fail now, and did not before
	Added   []string `json:"added"`   // are brought by the patch
	Removed []string `json:"removed"` // are removed or renamed by the patch
}
