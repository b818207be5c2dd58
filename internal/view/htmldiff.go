package view

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"gatekeeper/internal/receipt"
)

// How much of a patch a page shows.
const (
	maxDiffLines = 10_000
	maxDiffBytes = 2 << 20
)

type diffView struct {
	Files []*diffFile
	Cut   bool
}

type diffFile struct {
	Name           string
	Notes          []string // such as "new file mode 100644"
	Added, Deleted int
	Lines          []diffLine

	old, new int // the next line's numbers
	binary   bool
}

type diffLine struct {
	Class    string
	Old, New string
	Text     string
}

func readDiff(fsys fs.FS) (diffView, error) {
	var view diffView
	var file *diffFile
	var lines, size int
	err := eachLine(fsys, receipt.FilePatch, 64<<10, func(raw []byte, start bool) bool {
		if !start {
			return true
		}
		line := clip(string(raw), maxMessage)
		names, header := strings.CutPrefix(line, "diff --git ")
		switch {
		case header:
			file = &diffFile{Name: changedName(names)}
			view.Files = append(view.Files, file)
		case file == nil || file.binary:
			return true
		default:
			file.add(line)
		}
		lines, size = lines+1, size+len(line)
		view.Cut = lines > maxDiffLines || size > maxDiffBytes
		return !view.Cut
	})
	return view, err
}

// changedName reads "a/NAME b/NAME", and leaves a rename's two names as they are.
func changedName(names string) string {
	first, second := names[:len(names)/2], strings.TrimPrefix(names[len(names)/2:], " ")
	if strings.Replace(first, "a/", "b/", 1) != second {
		return names
	}
	if unquoted, err := strconv.Unquote(second); err == nil {
		second = unquoted
	}
	return strings.TrimPrefix(second, "b/")
}

func (f *diffFile) add(line string) {
	next := func(n *int) string { *n++; return strconv.Itoa(*n - 1) }
	row := diffLine{Text: line}
	switch {
	case strings.HasPrefix(line, "@@ "):
		row.Class = "hunk"
		_, after, _ := strings.Cut(line, " +")
		_, _ = fmt.Sscanf(line, "@@ -%d", &f.old)
		_, _ = fmt.Sscanf(after, "%d", &f.new)
	case len(f.Lines) == 0:
		f.addHeader(line)
		return
	case strings.HasPrefix(line, "+"):
		row.Class, row.New = "add", next(&f.new)
		f.Added++
	case strings.HasPrefix(line, "-"):
		row.Class, row.Old = "del", next(&f.old)
		f.Deleted++
	case !strings.HasPrefix(line, `\`):
		row.Old, row.New = next(&f.old), next(&f.new)
	}
	f.Lines = append(f.Lines, row)
}

func (f *diffFile) addHeader(line string) {
	switch word, _, _ := strings.Cut(line, " "); word {
	case "GIT", "Binary":
		f.binary = true
		f.Notes = append(f.Notes, "binary")
	case "new", "deleted", "old", "rename", "copy":
		f.Notes = append(f.Notes, line)
	}
}
