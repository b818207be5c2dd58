package plan

import (
	"slices"
	"testing"

	"gatekeeper/internal/gate"
)

func TestARootedPatternAlsoCountsFromWhereCommandsStart(t *testing.T) {
	block := &gate.Tests{Paths: []string{"/test/", "/pytest.py", "!generated.py"}}
	files := []string{"test/a", "my [api]/test/a", "my [api]/pytest.py", "my [api]/test/generated.py", "my [api]/app/test/a", "other/test/a"}
	for dir, want := range map[string][]string{"": files[:1], ".": files[:1], "my [api]": files[:3]} {
		if got := NewPinned(block, dir, nil).Among(files); !slices.Equal(got, want) {
			t.Errorf("from %q the pinned files are %q, want %q", dir, got, want)
		}
	}
}
