//go:build linux

package room

import (
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"gatekeeper/internal/runner/wire"
)

// Streams say where a program's input comes from and where its output goes. At
// most one kind of input is set. With none, the input is empty.
type Streams struct {
	File     *os.File
	Pipe     bool       // see [Process.Feed]
	Terminal *wire.Size // likewise; the output is then what the terminal shows

	Output io.Writer
	Errors io.Writer // if nil, the standard error goes to Output
}

// streamEnds are the files behind a process's standard streams.
type streamEnds struct {
	input      *os.File // the runner's end
	isTerminal bool
	handedOver []*os.File // the program's ends, which the runner closes once it has sent them
	pumps      []func()
}

// finish copies the last of the output, and closes the input.
func (e *streamEnds) finish() {
	for _, finish := range e.pumps {
		finish()
	}
	if e.input != nil {
		e.input.Close()
	}
}

// connect returns the program's standard input, output and error.
func (r *Room) connect(e *streamEnds, s Streams) (standard [3]*os.File, err error) {
	switch {
	case s.Terminal != nil:
		terminal, err := r.connectTerminal(e, *s.Terminal, s.Output)
		return [3]*os.File{terminal, terminal, terminal}, err
	case s.File != nil:
		standard[0] = s.File
	case s.Pipe:
		if standard[0], e.input, err = r.pipe(); err != nil {
			return standard, err
		}
		e.handedOver = append(e.handedOver, standard[0])
	default:
		if standard[0], err = os.Open(os.DevNull); err != nil {
			return standard, err
		}
		e.handedOver = append(e.handedOver, standard[0])
	}
	if standard[1], err = r.connectOutput(e, s.Output); err != nil {
		return standard, err
	}
	standard[2] = standard[1]
	if s.Errors != nil {
		standard[2], err = r.connectOutput(e, s.Errors)
	}
	return standard, err
}

func (r *Room) connectOutput(e *streamEnds, output io.Writer) (*os.File, error) {
	from, to, err := r.pipe()
	if err != nil {
		return nil, err
	}
	e.handedOver = append(e.handedOver, to)
	stop := pump(from, output)
	e.pumps = append(e.pumps, func() {
		stop()
		drainPipe(from, output)
	})
	return to, nil
}

// pipe returns a pipe that belongs to the room's user, who could otherwise not open /dev/stdout.
func (r *Room) pipe() (from, to *os.File, err error) {
	if from, to, err = os.Pipe(); err != nil {
		return nil, nil, err
	}
	if err := to.Chown(r.spec.UID, r.spec.GID); err != nil {
		closeAll([]*os.File{from, to})
		return nil, nil, err
	}
	return from, to, nil
}

// pump copies a file to output until stop is called.
func pump(from *os.File, output io.Writer) (stop func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.CopyBuffer(output, struct{ io.Reader }{from}, make([]byte, 64<<10)) // ends by deadline, or with the stream
	}()
	return func() {
		_ = from.SetReadDeadline(time.Now())
		<-done
		_ = from.SetReadDeadline(time.Time{})
	}
}

// drainPipe copies what a pipe holds at this moment and no more. What a daemon writes later is dropped.
func drainPipe(pipe *os.File, output io.Writer) {
	var waiting int
	_ = control(pipe, func(fd int) (err error) { // If this fails, nothing is waiting.
		waiting, err = unix.IoctlGetInt(fd, unix.TIOCINQ)
		return err
	})
	_, _ = io.CopyN(output, pipe, int64(waiting))
	go func() {
		defer pipe.Close()
		_, _ = io.Copy(io.Discard, pipe)
	}()
}

// control calls f with a file's descriptor. Unlike Fd, it leaves the file's deadlines working.
func control(file *os.File, f func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	if controlErr := raw.Control(func(fd uintptr) { err = f(int(fd)) }); controlErr != nil {
		return controlErr
	}
	return err
}
