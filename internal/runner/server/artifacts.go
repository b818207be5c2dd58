//go:build linux

package server

import (
	"bufio"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"

	"gatekeeper/internal/runner/files"
	"gatekeeper/internal/runner/wire"
)

// artifacts sends the files that a step's globs name. They are read with the rights of the room's user.
func (r *openRoom) artifacts(ctx context.Context, c call, request *wire.Artifacts) (reply wire.Reply, err error) {
	a := files.Artifacts{Artifacts: *request, Start: path.Join(r.start, request.Dir)}
	for name, folder := range map[string]**os.File{"src": &a.Checkout, "home": &a.Home, "tmp": &a.Tmp} {
		if *folder, err = os.Open(filepath.Join(r.dir, name)); err != nil {
			return reply, err
		}
		defer (*folder).Close()
	}
	out := bufio.NewWriterSize(c, 256<<10)
	err = r.user.As(func() (err error) {
		reply.LeftOut, err = a.Send(ctx, out)
		return err
	})
	return reply, errors.Join(err, out.Flush())
}
