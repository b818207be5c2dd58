package git

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"
)

func TestMachineFaultTellsABadDiskFromABadPatch(t *testing.T) {
	gitSaid := func(stderr string) error {
		return &Error{command: "apply", stderr: stderr, cause: errors.New("exit status 128")}
	}
	for _, c := range []struct {
		err  error
		want bool
	}{
		{&fs.PathError{Op: "read", Path: "a", Err: syscall.EIO}, true},
		{&fs.PathError{Op: "write", Path: "a", Err: syscall.ENOSPC}, true},
		{gitSaid("fatal: unable to write loose object file: Input/output error"), true},
		{&fs.PathError{Op: "open", Path: "a", Err: syscall.ENOENT}, false},
		{gitSaid("error: a: patch does not apply"), false},
		{nil, false},
	} {
		if got := MachineFault(c.err); got != c.want {
			t.Errorf("MachineFault(%v) = %v, want %v", c.err, got, c.want)
		}
	}
}
