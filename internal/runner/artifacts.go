package runner

import (
	"context"
	"io"

	"gatekeeper/internal/runner/wire"
)

// Artifacts writes files of the room to archive, as tar. It returns those that were left out, each with why.
func (r *Room) Artifacts(ctx context.Context, a wire.Artifacts, archive io.Writer) (leftOut []string, _ error) {
	a.Room = r.id
	reply, err := r.client.do(ctx, wire.Request{Artifacts: &a}, outputTo(archive))
	return reply.LeftOut, err
}
