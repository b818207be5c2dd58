//go:build linux

package shortage

import (
	"strings"
	"testing"

	"gatekeeper/internal/testkit"
)

func TestTheNarrowestCounterIsChosen(t *testing.T) {
	for _, c := range []struct{ groups, files, want string }{
		{"0::/a/b\n", "a/memory.events a/b/memory.events", "/a/b/memory.events"},
		{"0::/a/b\n", "a/memory.events", "/a/memory.events"},
		{"0::/\n", "memory.events", "/memory.events"},
		{"5:cpu:/x\n4:memory:/a\n0::/\n", "memory/a/memory.oom_control memory/memory.oom_control", "/memory/a/memory.oom_control"},
		{"4:memory:/docker/id\n", "memory/memory.oom_control", "/memory/memory.oom_control"},
		{"0::/\n", "", "/proc/vmstat"},
	} {
		mount := t.TempDir()
		for name := range strings.FieldsSeq(c.files) {
			testkit.Write(t, mount, name, "oom_kill_disable 0\noom 3\noom_kill 2\n")
		}
		if got := strings.TrimPrefix(findCounter(mount, c.groups), mount); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
