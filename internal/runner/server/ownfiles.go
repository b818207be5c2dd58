//go:build linux

package server

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"gatekeeper/internal/runner/room"
)

// ownFiles returns a function that reports whether a path belongs to the commit,
// the patch or the step's overlay. It asks git, in the room, when it is first
// called. If git cannot say, every path does.
func (r *openRoom) ownFiles(ctx context.Context, s *step) func(path string) bool {
	var own map[string]bool
	asked := false
	return func(path string) bool {
		if !asked {
			asked = true
			listed := make(chan map[string]bool)
			go func() { listed <- r.listOwnFiles(ctx, s) }() // The caller's thread may have only the user's rights.
			own = <-listed
		}
		return own == nil || own[path]
	}
}

func (r *openRoom) listOwnFiles(ctx context.Context, s *step) map[string]bool {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	list := &boundedBuffer{overflow: cancel}
	code, err := r.Run(ctx, room.Program{
		Argv: []string{r.host.git, "-c", "core.fsmonitor=", "ls-files", "-z", "--recurse-submodules"},
		Env:  []string{"PATH=" + systemPath, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null"},
		Dir:  r.top,
	}, nil, list)
	if err != nil || code != 0 || ctx.Err() != nil || list.data.Len() == 0 {
		return nil
	}
	own := map[string]bool{}
	for path := range strings.SplitSeq(list.data.String(), "\x00") {
		own[path] = true
	}
	for _, f := range s.Overlay {
		own[f.Path] = true
	}
	return own
}

// boundedBuffer holds up to 64 MiB, which is about a million paths.
type boundedBuffer struct {
	data     bytes.Buffer
	overflow func()
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > 64<<20 {
		b.overflow()
		return 0, errors.New("the list is too long")
	}
	return b.data.Write(p)
}
