//go:build linux

package server

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/runner/room"
	"gatekeeper/internal/runner/tree"
	"gatekeeper/internal/runner/wire"
)

const indexFile = ".git/index"

// gitEnv also fixes the author and date, so that a patch always gives the same commit.
var gitEnv = []string{
	"PATH=" + systemPath, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "LC_ALL=C",
	"GIT_AUTHOR_NAME=gatekeeper", "GIT_AUTHOR_EMAIL=gatekeeper@localhost", "GIT_AUTHOR_DATE=946684800 +0000",
	"GIT_COMMITTER_NAME=gatekeeper", "GIT_COMMITTER_EMAIL=gatekeeper@localhost", "GIT_COMMITTER_DATE=946684800 +0000",
}

// git runs git in the room, and returns what it printed. It is used only before any
// of the gate's commands, while the checkout holds nothing but what the controller sent.
func (r *openRoom) git(ctx context.Context, dir string, stdin *os.File, args ...string) (string, error) {
	var output bytes.Buffer
	code, err := r.Run(ctx, room.Program{
		Argv: append([]string{r.host.git, "-c", "maintenance.auto=false"}, args...),
		Env:  gitEnv,
		Dir:  path.Join(r.top, dir),
	}, stdin, &output)
	said := strings.TrimSpace(output.String())
	if err == nil && code != 0 {
		err = gate.Reasonf(gate.BadHost, "git %s exited with code %d: %.2000s", args[0], code, said).
			WithHint("check that the host's disk has room")
	}
	return said, err
}

// checkOut makes a repository of the root and of each submodule.
func (r *openRoom) checkOut(ctx context.Context, checkouts []gate.Checkout) error {
	for _, c := range checkouts {
		if err := r.initRepository(c); err != nil {
			return err
		}
		if _, err := r.git(ctx, c.Path, nil, "read-tree", "-u", "--reset", "HEAD"); err != nil {
			return fmt.Errorf("cannot check out %s: %w", c.Commit, err)
		}
	}
	return nil
}

// initRepository writes a .git by hand, which saves starting git three times.
func (r *openRoom) initRepository(c gate.Checkout) error {
	config := "[core]\n\trepositoryformatversion = 0\n"
	if len(c.Commit) == 2*sha256.Size {
		config = "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
	}
	config += "[submodule]\n\tactive = .\n[gc]\n\tauto = 0\n"
	texts := map[string]string{"config": config, "HEAD": c.Commit + "\n"}
	if len(c.Shallow) > 0 {
		texts["shallow"] = strings.Join(c.Shallow, "\n") + "\n"
	}
	if len(c.Tags) > 0 {
		var refs strings.Builder
		for _, tag := range c.Tags {
			refs.WriteString(tag.ID + " refs/tags/" + tag.Name + "\n")
		}
		texts["packed-refs"] = refs.String()
	}
	gitDir := path.Join(c.Path, ".git")
	err := r.user.As(func() (err error) {
		for _, dir := range []string{"objects/pack", "objects/info", "refs/heads", "refs/tags", "info", "hooks"} {
			err = errors.Join(err, r.checkout.MkdirAll(path.Join(gitDir, dir), 0o755))
		}
		for name, text := range texts {
			err = errors.Join(err, r.checkout.WriteFile(path.Join(gitDir, name), []byte(text), 0o644))
		}
		return err
	})
	if err != nil {
		return err
	}
	// Every room links the one copy of the pack, which stays root's and read-only.
	for _, name := range []string{c.Pack + ".pack", c.Pack + ".idx"} {
		err = errors.Join(err, os.Link(r.host.stored(name), filepath.Join(r.checkout.Name(), gitDir, "objects/pack", name)))
	}
	return err
}

// receivePatch returns the whole patch as a file that has no name.
func (r *openRoom) receivePatch(body io.Reader, size int64) (*os.File, error) {
	name := r.id + ".diff"
	defer os.Remove(r.host.stored(name))
	if err := r.host.put(name, size, body); err != nil {
		return nil, err
	}
	return os.Open(r.host.stored(name))
}

// apply puts a patch into a fresh checkout. The controller built the patch for
// this very tree, so only the host can be at fault when it does not go in.
func (r *openRoom) apply(ctx context.Context, a *wire.Apply, patch *os.File) error {
	// Git reads a file again when it is as new as the index. It would then take one
	// that was committed with CRLF against its attributes for changed, and refuse it.
	// Nothing has changed yet, and the index that git writes has the true time again.
	err := r.user.As(func() error { return r.checkout.Chtimes(indexFile, time.Time{}, time.Now().Add(time.Hour)) })
	if err != nil {
		return err
	}
	if _, err := r.git(ctx, ".", patch, "apply", "--index", "--whitespace=nowarn", "-"); err != nil {
		return fmt.Errorf("cannot apply the patch: %w", err)
	}
	again, err := namesAttributes(io.NewSectionReader(patch, 0, a.Size))
	if err == nil && again {
		err = r.checkOutAgain(ctx)
	}
	if err == nil && a.Commit {
		_, err = r.git(ctx, ".", nil, "commit", "--quiet", "--allow-empty", "--message=The change under test")
	}
	return err
}

// namesAttributes reports whether a patch may change a .gitattributes file.
func namesAttributes(patch io.Reader) (bool, error) {
	lines := bufio.NewReaderSize(patch, 64<<10) // room for two of the longest paths, quoted
	for {
		line, err := lines.ReadSlice('\n')
		switch {
		case bytes.HasPrefix(line, []byte("diff --git ")) && bytes.Contains(line, []byte("/.gitattributes")):
			return true, nil
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return false, err
		}
	}
}

// checkOutAgain writes every file of the index anew, with the line endings that
// a clone of the patched commit would give it.
func (r *openRoom) checkOutAgain(ctx context.Context) error {
	patched, err := r.git(ctx, ".", nil, "write-tree")
	if err != nil {
		return err
	}
	if err := r.user.As(func() error { return r.checkout.Remove(indexFile) }); err != nil {
		return err
	}
	_, err = r.git(ctx, ".", nil, "read-tree", "-u", "--reset", patched)
	return err
}

func (r *openRoom) track(ctx context.Context, o *wire.Open) error {
	return r.user.As(func() (err error) {
		r.tracker, err = tree.Track(ctx, r.checkout, o.Checkouts, o.Ignore)
		return err
	})
}

// tracked runs f on the tracker, as the user.
func (r *openRoom) tracked(f func(*tree.Tracker) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tracker == nil {
		return errors.New("the room's checkout is not tracked")
	}
	return r.user.As(func() error { return f(r.tracker) })
}

// mark notes what the commands before the agent left in the checkout.
func (r *openRoom) mark(ctx context.Context) error {
	return r.tracked(func(t *tree.Tracker) error {
		if !r.touched {
			return nil
		}
		return t.Mark(ctx)
	})
}

func (r *openRoom) collect(ctx context.Context) (reply wire.Reply, err error) {
	r.End()
	err = r.tracked(func(t *tree.Tracker) (err error) {
		if reply.Changes, reply.Ignored, err = t.Changes(ctx); err == nil {
			reply.Contents = smallContents(t, reply.Changes)
		}
		return err
	})
	if err == nil {
		return reply, nil
	}
	code := gate.BadHost
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, tree.ErrTooDeep) {
		code = gate.UnportableChange // the agent made it so
	}
	return reply, gate.Reasonf(code, "cannot read what the agent left: %v", err)
}

// smallContents reads a small change, which spares it the round trip of a
// Fetch. It returns nil for any other, and leaves errors to that call.
func smallContents(t *tree.Tracker, changes []gate.Change) [][]byte {
	left := int64(wire.MaxInline)
	for _, c := range changes {
		if left -= c.Size; left < 0 || c.BySetup { // the caller finds contents by their path alone
			return nil
		}
	}
	contents := make([][]byte, len(changes))
	for i, c := range changes {
		var content bytes.Buffer
		if c.Mode != gate.ModeDeleted && t.Fetch(&content, changes[i:i+1]) != nil {
			return nil
		}
		contents[i] = content.Bytes()
	}
	return contents
}

func (r *openRoom) fetch(c call, f *wire.Fetch) error {
	out := bufio.NewWriterSize(c, 64<<10)
	if err := r.tracked(func(t *tree.Tracker) error { return t.Fetch(out, f.Changes) }); err != nil {
		return err
	}
	return out.Flush()
}
