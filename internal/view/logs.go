package view

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"strings"
)

// tailLines is how much of a broken step's log a summary shows.
const tailLines = 15

// tail returns the last n lines of a log, reading only its end. A log that
// cannot be read has none.
func tail(fsys fs.FS, name string, n int) []string {
	const window = 128 << 10
	if fsys == nil {
		return nil
	}
	file, err := fsys.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	if seeker, ok := file.(io.Seeker); ok {
		_, _ = seeker.Seek(-window, io.SeekEnd) // fails on a shorter file, which is then read whole
	}
	data, _ := io.ReadAll(io.LimitReader(file, window))
	// A progress bar redraws itself with CR; each state counts as a line.
	end := strings.TrimRight(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n")
	if end == "" {
		return nil
	}
	lines := strings.Split(end, "\n")
	lines = lines[max(len(lines)-n, 0):]
	for i, line := range lines {
		lines[i] = clip(line, maxMessage)
	}
	return lines
}

// eachLine calls visit with each line of a file, without its end, until visit
// returns false. A line longer than size comes in pieces, of which only the
// first has start set. A missing file has no lines.
func eachLine(fsys fs.FS, name string, size int, visit func(line []byte, start bool) bool) error {
	file, err := fsys.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil {
		size = int(min(int64(size), info.Size()+1))
	}
	reader := bufio.NewReaderSize(file, size)
	for start := true; ; {
		line, more, err := reader.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || !visit(line, start) {
			return err
		}
		start = !more
	}
}
