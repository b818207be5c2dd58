package policy

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"gatekeeper/internal/gate"
)

func sandboxPaths(_ *gate.Gate, f *gate.Facts) (message, hint string) {
	if f.Patch.Open == nil {
		return "", ""
	}
	var file, path string
	diff, err := f.Patch.Open()
	if err == nil {
		defer diff.Close()
		file, path, err = findRoomPath(diff)
	}
	switch {
	case err != nil:
		return fmt.Sprintf("cannot search the patch for a room's paths: %v", err), ""
	case path == "":
		return "", ""
	}
	return fmt.Sprintf("the patch adds a line to %q that holds %s, a path that exists only in a room", file, path),
		"use a relative path, or set policy.allow_sandbox_paths = true"
}

// findRoomPath returns the first file of a git diff that gains a line with a
// room's path, and that path. Lines of any length are read in pieces.
func findRoomPath(diff io.Reader) (file, path string, err error) {
	const overlap = max(len(gate.RoomRoot), len(gate.RoomHome))
	in := bufio.NewReaderSize(diff, 64<<10)
	var inHunk, added, midLine bool
	var window []byte
	for {
		piece, err := in.ReadSlice('\n')
		if !midLine {
			added, window = inHunk && bytes.HasPrefix(piece, []byte("+")), window[:0]
			switch {
			case bytes.HasPrefix(piece, []byte("diff ")):
				inHunk = false
			case bytes.HasPrefix(piece, []byte("@@ ")):
				inHunk = true
			case !inHunk && bytes.HasPrefix(piece, []byte("+++ ")):
				file = diffName(string(piece[4:]))
			}
		}
		midLine = errors.Is(err, bufio.ErrBufferFull)
		if added {
			window = append(append(window[:0], window[max(0, len(window)-overlap):]...), piece...)
			if path := roomPath(window, !midLine); path != "" {
				return file, path, nil
			}
		}
		if errors.Is(err, io.EOF) {
			return "", "", nil
		}
		if err != nil && !midLine {
			return "", "", err
		}
	}
}

// roomPath returns the room's path that text holds. A longer name, such as
// /opt/agent-gateway, is another path.
func roomPath(text []byte, complete bool) string {
	for _, path := range []string{gate.RoomRoot, gate.RoomHome} {
		for rest, found := text, true; found; {
			_, rest, found = bytes.Cut(rest, []byte(path))
			if found && (len(rest) == 0 && complete || len(rest) > 0 && (rest[0] < 'a' || rest[0] > 'z')) {
				return path
			}
		}
	}
	return ""
}

func diffName(header string) string {
	name := strings.TrimRight(header, "\t\n")
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	return strings.TrimPrefix(name, "b/")
}
