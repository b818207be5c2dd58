package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"golang.org/x/term"

	"gatekeeper/internal/lifecycle"
	"gatekeeper/internal/runner/wire"
)

// console joins the operator's standard streams and signals to a shell's command.
// Only bytes pass. The room never gets the operator's terminal itself.
type console struct {
	isTerminal bool // both the input and the output are
	interrupt  context.CancelCauseFunc
	caught     chan os.Signal
	signals    chan wire.Signal
	saved      *term.State // the terminal's modes, while they are changed

	// passInterrupt makes the next SIGINT the command's, and not the end of the room.
	passInterrupt atomic.Bool
}

// newConsole returns a context that ends with any signal that is not the command's.
func newConsole(signalled context.Context) (context.Context, *console) {
	c := &console{
		isTerminal: term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())),
		caught:     make(chan os.Signal, 8),
		signals:    make(chan wire.Signal, 64),
	}
	var ctx context.Context
	ctx, c.interrupt = context.WithCancelCause(context.WithoutCancel(signalled))
	signal.Notify(c.caught, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGWINCH)
	if signalled.Err() != nil {
		c.interrupt(context.Cause(signalled))
	}
	go c.handleSignals()
	return ctx, c
}

func (c *console) close() {
	signal.Stop(c.caught)
	close(c.caught)
	c.interrupt(nil)
}

func (c *console) handleSignals() {
	for caught := range c.caught {
		switch {
		case caught == syscall.SIGWINCH:
			if c.isTerminal {
				c.send(wire.Signal{Resize: terminalSize()})
			}
		case caught == os.Interrupt && c.passInterrupt.Swap(false):
			c.send(wire.Signal{Number: wire.Interrupt})
		default:
			c.interrupt(fmt.Errorf("%v signal received", caught))
		}
	}
}

// send never waits. When the queue is full the oldest goes, because the last size is the one that counts.
func (c *console) send(s wire.Signal) {
	if len(c.signals) == cap(c.signals) {
		select {
		case <-c.signals:
		default:
		}
	}
	c.signals <- s
}

func terminalSize() *wire.Size {
	columns, rows, _ := term.GetSize(int(os.Stdout.Fd())) // Zero is how a terminal says that it does not know.
	return &wire.Size{Rows: uint16(rows), Columns: uint16(columns)}
}

func (c *console) env() []string {
	if name := os.Getenv("TERM"); c.isTerminal && name != "" {
		return []string{"TERM=" + name}
	}
	return nil
}

// attach hands the streams over. A terminal then passes every key on, Ctrl-C too.
func (c *console) attach() (streams lifecycle.ShellStreams, err error) {
	streams.Input = os.Stdin
	streams.Output = consoleOutput{os.Stdout, c}
	streams.Errors = consoleOutput{os.Stderr, c}
	streams.Signals = c.signals
	if !c.isTerminal {
		c.passInterrupt.Store(true)
		return streams, nil
	}
	streams.Terminal = terminalSize()
	c.saved, err = term.MakeRaw(int(os.Stdin.Fd()))
	return streams, err
}

// resetScreen undoes what an editor or a prompt that was killed may have left on:
// the other screen, a hidden cursor, colours, mouse reports and bracketed paste.
const resetScreen = "\x1b[?1047l\x1b[?25h\x1b[0m\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l\n"

// detach gives the terminal back as it was.
func (c *console) detach(cutShort bool) {
	c.passInterrupt.Store(false)
	if c.saved == nil {
		return
	}
	_ = term.Restore(int(os.Stdin.Fd()), c.saved) // It fails only when the terminal has gone.
	if cutShort {
		fmt.Fprint(stdout, resetScreen)
	}
}

// consoleOutput ends the room when the command's output has nowhere to go.
type consoleOutput struct {
	file    *os.File
	console *console
}

func (o consoleOutput) Write(p []byte) (int, error) {
	n, err := o.file.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		o.console.interrupt(errors.New("the output was closed"))
	} else if err != nil {
		o.console.interrupt(err)
	}
	return n, err
}
