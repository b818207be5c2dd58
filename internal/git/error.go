package git

import (
	"cmp"
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 2048-len(*b))]...)
	return len(p), nil
}

// Error is a git command's failure, in git's own words.
type Error struct {
	command string
	stderr  string
	cause   error
}

func (e *Error) Unwrap() error { return e.cause }

func (e *Error) Error() string {
	var said []string
	for line := range strings.Lines(e.stderr) {
		line = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(line), "fatal: "), "error: ")
		if file, ok := strings.CutPrefix(line, "U "); ok { // from a three-way apply
			line = "a conflict in " + file
		}
		if line != "" && len(said) < 3 && !strings.HasPrefix(line, "Applied patch") && !strings.HasPrefix(line, "Falling back") {
			said = append(said, line)
		}
	}
	return "git " + e.command + ": " + cmp.Or(WithoutPassword(strings.Join(said, "; ")), e.cause.Error())
}

// MachineFault reports whether an error comes from this machine's disk or
// memory, and so says nothing about the repository or the change.
func MachineFault(err error) bool {
	if failure, ok := errors.AsType[*Error](err); ok {
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && !exit.Exited() {
			return true // git was killed
		}
		said := strings.ToLower(failure.stderr)
		for _, words := range []string{"no space left on device", "out of diskspace", "quota exceeded", "input/output error", "read-only file system", "out of memory"} {
			if strings.Contains(said, words) {
				return true
			}
		}
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EROFS, syscall.ENOMEM, syscall.EAGAIN, syscall.EMFILE}, errno)
}

// WithoutPassword drops the credentials of every web address in s.
func WithoutPassword(s string) string {
	return regexp.MustCompile(`(https?://)[^/\s]*@`).ReplaceAllString(s, "$1")
}

// ExitCode returns the code that git exited with, or -1 for any other error.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return -1
}
