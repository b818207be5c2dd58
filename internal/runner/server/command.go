//go:build linux

package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/room"
	"gatekeeper/internal/runner/shortage"
	"gatekeeper/internal/runner/wire"
)

// maxString is the longest argument or variable that Linux passes to a program.
// A kernel with larger pages allows more, but a gate should mean the same on every host.
const maxString = 128<<10 - 1

// run runs the step's script, and notes how it ended.
func (r *openRoom) run(ctx context.Context, s *step) error {
	env := lastWins(s.env)
	for _, entry := range env {
		if len(entry) > maxString {
			name, _, _ := strings.Cut(entry, "=")
			return gate.Reasonf(gate.BadConfig, "the variable %.100s has %d bytes, and Linux limits one to 128 KiB", name, len(entry)).
				WithHint("put the value in a file, and the file's path in the variable")
		}
	}
	script := s.Script
	if len(script) > maxString {
		name := fmt.Sprintf("script-%d", r.scripts.Add(1))
		if err := r.writeIO(name, []byte(script), false); err != nil {
			return err
		}
		defer func() { _ = r.IO.Remove(name) }() // It would go with the room.
		script = fmt.Sprintf(`eval "$(<%s)"`, path.Join(room.IODir, name))
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	err := r.watchHost(&s.exit, func(output io.Writer) error {
		program := room.Program{Argv: []string{r.host.bash, "-e", "-o", "pipefail", "-c", script}, Env: env, Dir: path.Join(r.workDir(), s.Dir)}
		err := r.runMeasured(ctx, s, program, output)
		s.exit.TimedOut = s.exit.Code != 0 && errors.Is(ctx.Err(), context.DeadlineExceeded)
		return err
	})
	if errors.Is(err, room.ErrTooLarge) {
		return gate.Reasonf(gate.BadConfig, "the command's variables together pass the host's limit, which is usually 2 MiB").
			WithHint("put the large values in files, and the files' paths in the variables")
	}
	return err
}

// watchHost notes in exit whether memory or disk space ran out during work.
// work copies its command's output to the writer that it is given.
func (r *openRoom) watchHost(exit *wire.Exit, work func(output io.Writer) error) error {
	killed := r.host.memory.Watch(r.user.Has)
	disk := shortage.WatchDisk(r.dir)
	err := work(disk)
	exit.DiskFull = disk.Finish()
	exit.OutOfMemory = (killed() || exit.OutOfMemory) && exit.Usage.PassedLimit != gate.Memory
	return err
}

// writeIO puts a new file in the room's exchange folder.
func (r *openRoom) writeIO(name string, data []byte, writable bool) error {
	if err := r.IO.RemoveAll(name); err != nil {
		return err
	}
	file, err := r.IO.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && writable {
		err = file.Chown(r.user.UID, r.user.GID)
	}
	return errors.Join(err, file.Close())
}
