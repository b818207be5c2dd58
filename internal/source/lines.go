package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gatekeeper/internal/git"
)

// hunk replaces the lines from start up to end, counted from zero.
type hunk struct {
	start, end int
	lines      [][]byte
}

// comparison asks for the hunks that turn one text into another.
type comparison struct{ from, to []byte }

// compare answers any number of comparisons with one git process.
func (r *repository) compare(ctx context.Context, comparisons []comparison) ([][]hunk, error) {
	if len(comparisons) == 0 {
		return nil, nil
	}
	dir, err := os.MkdirTemp(r.Dir, "compare-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	from, to := filepath.Join(dir, "from"), filepath.Join(dir, "to")
	err = errors.Join(os.Mkdir(from, 0o700), os.Mkdir(to, 0o700))
	for i, c := range comparisons {
		if err == nil {
			name := strconv.Itoa(i)
			err = errors.Join(os.WriteFile(filepath.Join(from, name), c.from, 0o600), os.WriteFile(filepath.Join(to, name), c.to, 0o600))
		}
	}
	if err != nil {
		return nil, err
	}
	out := r.InWorkTree(dir).Output(ctx, nil, "diff", "--no-index", "--no-renames", "--text", "--unified=0", "from", "to")
	defer out.Close()

	hunks := make([][]hunk, len(comparisons))
	var current int
	var newLines [][]byte
	for diff := bufio.NewReader(out); ; {
		line, err := diff.ReadString('\n')
		switch {
		case errors.Is(err, io.EOF) || git.ExitCode(err) == 1: // which says that files differ
			return hunks, nil
		case err != nil:
			return nil, err
		case strings.HasPrefix(line, "diff --git "):
			current, _ = strconv.Atoi(strings.TrimSpace(line[strings.LastIndexByte(line, '/')+1:]))
			newLines = slices.Collect(bytes.Lines(comparisons[current].to))
		case strings.HasPrefix(line, "@@ "):
			ranges := strings.Fields(line)
			start, end := parseRange(ranges[1])
			first, last := parseRange(ranges[2])
			hunks[current] = append(hunks[current], hunk{start, end, newLines[first:last]})
		}
	}
}

// parseRange reads "-3,2" or "+3" from the head of a hunk.
func parseRange(text string) (start, end int) {
	first, length, hasLength := strings.Cut(text[1:], ",")
	start, _ = strconv.Atoi(first) // git wrote it
	count := 1
	if hasLength {
		count, _ = strconv.Atoi(length)
	}
	if count > 0 { // an empty range names the line before it
		start--
	}
	return start, start + count
}

// combine puts two sets of hunks for one text in order. It fails where both
// change the same line in different ways, or add lines at the same place.
// Unlike git's own merge, it accepts changes to lines next to each other.
func combine(a, b []hunk) ([]hunk, bool) {
	all := slices.Concat(a, b)
	slices.SortFunc(all, func(x, y hunk) int {
		if x.start != y.start {
			return x.start - y.start
		}
		return x.end - y.end
	})
	all = slices.CompactFunc(all, func(x, y hunk) bool {
		return x.start == y.start && x.end == y.end && slices.EqualFunc(x.lines, y.lines, bytes.Equal)
	})
	for i := 1; i < len(all); i++ {
		if all[i].start < all[i-1].end || all[i].end == all[i-1].start {
			return nil, false
		}
	}
	return all, true
}

// applyHunks changes a text by hunks that are in order.
func applyHunks(text []byte, hunks []hunk) []byte {
	old := slices.Collect(bytes.Lines(text))
	var result []byte
	add := func(lines [][]byte) {
		for _, line := range lines {
			if len(result) > 0 && result[len(result)-1] != '\n' { // it is no longer the last line
				result = append(result, '\n')
			}
			result = append(result, line...)
		}
	}
	done := 0
	for _, h := range hunks {
		add(old[done:h.start])
		add(h.lines)
		done = h.end
	}
	add(old[done:])
	return result
}
