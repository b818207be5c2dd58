//go:build linux

package room

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/runner/wire"
)

// connectTerminal makes a terminal in the room's own /dev/pts, and returns the
// program's end of it. Libraries for terminals can only use the caller's /dev/ptmx.
func (r *Room) connectTerminal(e *streamEnds, size wire.Size, output io.Writer) (*os.File, error) {
	master, err := r.root.OpenFile("dev/pts/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, fmt.Errorf("open a terminal: %w", err)
	}
	e.input = master
	e.isTerminal = true
	var terminal *os.File
	err = control(master, func(fd int) error {
		if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
			return err
		}
		peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
		if errno != 0 {
			return errno
		}
		terminal = os.NewFile(peer, "terminal")
		e.handedOver = append(e.handedOver, terminal)
		return expectUTF8(int(peer))
	})
	if err != nil {
		return nil, fmt.Errorf("open a terminal: %w", err)
	}
	stop := pump(master, output)
	e.pumps = append(e.pumps, func() {
		stop()
		drainTerminal(master, output)
	})
	return terminal, errors.Join(terminal.Chown(r.spec.UID, r.spec.GID), resize(master, size))
}

// expectUTF8 makes the backspace key erase a whole character.
func expectUTF8(fd int) error {
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return err
	}
	modes.Iflag |= unix.IUTF8
	return unix.IoctlSetTermios(fd, unix.TCSETS, modes)
}

func resize(master *os.File, size wire.Size) error {
	return control(master, func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
	})
}

// drainTerminal copies what a terminal still holds. The kernel cannot say how
// much that is, so a bound keeps a daemon from making this go on for ever.
func drainTerminal(master *os.File, output io.Writer) {
	const moreThanItCanHold = 256 << 10
	buffer := make([]byte, 4<<10)
	for copied := 0; copied < moreThanItCanHold; {
		var n int
		err := control(master, func(fd int) (err error) {
			n, err = unix.Read(fd, buffer) // The file does not block.
			return err
		})
		if err != nil || n == 0 {
			return
		}
		_, _ = output.Write(buffer[:n]) // Its owner minds its errors.
		copied += n
	}
}
