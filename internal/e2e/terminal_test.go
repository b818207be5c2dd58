//go:build linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// terminal is the operator's terminal, with a gatekeeper command in its foreground.
type terminal struct {
	*process
	t              testing.TB
	master, device *os.File
	modes          unix.Termios // before the command started
	screen         lockedBuffer
	read           int // how much of the screen has been waited for
}

func (p *project) inTerminal(args ...string) *terminal {
	p.t.Helper()
	term := &terminal{t: p.t}
	var err error
	term.master, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	term.must(err)
	term.must(unix.IoctlSetPointerInt(int(term.master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(term.master.Fd()), unix.TIOCGPTN)
	term.must(err)
	term.device, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	term.must(err)
	p.t.Cleanup(func() {
		term.device.Close()
		term.master.Close()
	})
	go func() { _, _ = io.Copy(&term.screen, term.master) }()
	term.resize(24, 80)
	term.modes = term.currentModes()

	cmd := p.command(args...)
	cmd.Env = append([]string{"TERM=xterm"}, cmd.Env...)
	cmd.Stdin = term.device
	cmd.Stdout = term.device
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	term.process = p.launch(cmd)
	return term
}

func (term *terminal) must(err error) {
	term.t.Helper()
	if err != nil {
		term.t.Fatal(err)
	}
}

func (term *terminal) currentModes() unix.Termios {
	modes, err := unix.IoctlGetTermios(int(term.device.Fd()), unix.TCGETS)
	term.must(err)
	return *modes
}

func (term *terminal) resize(rows, columns uint16) {
	term.must(unix.IoctlSetWinsize(int(term.device.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns}))
}

func (term *terminal) press(keys string) *terminal {
	_, err := term.master.WriteString(keys)
	term.must(err)
	return term
}

// shows waits for text to appear after all that was waited for so far.
func (term *terminal) shows(text string) *terminal {
	term.t.Helper()
	found := false
	var ended time.Time
	defer func() {
		if !found {
			term.t.Logf("the screen:\n%q\n%s", term.screen.String(), term.Output())
		}
	}()
	eventually(term.t, patience, "the terminal to show "+text, func() bool {
		select {
		case <-term.done:
			if ended.IsZero() {
				ended = time.Now()
			} else if time.Since(ended) > 10*time.Second { // The screen may lag a little.
				term.t.Fatalf("the command ended without showing %q", text)
			}
		default:
		}
		before, _, ok := strings.Cut(term.screen.String()[term.read:], text)
		if found = ok; found {
			term.read += len(before) + len(text)
		}
		return found
	})
	return term
}

func (term *terminal) isRestored() {
	term.t.Helper()
	if now := term.currentModes(); now != term.modes {
		term.t.Errorf("the terminal's modes are %+v, and were %+v", now, term.modes)
	}
}
