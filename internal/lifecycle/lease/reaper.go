package lease

import (
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// The reaper's command line is: gatekeeper --home=HOME __reaper RUN.
const (
	ReaperCommand = "__reaper"
	ReaperFlag    = "home"
)

// reaperTimeout is how long a reaper keeps trying after its run has ended.
const reaperTimeout = 30 * time.Minute

// reaper is the process that finishes this run's journal if this one cannot.
// It waits for the end of a pipe, which the kernel closes however we die.
type reaper struct {
	process *os.Process
	pipe    io.Closer
}

func startReaper(home, run string) (*reaper, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// With the flag first, a program that links this package and is not
	// gatekeeper refuses to start, rather than doing its own work over again.
	// The tokens travel in the environment. Its output goes to the null device,
	// so that whoever reads ours does not wait for it.
	cmd := exec.Command(self, "--"+ReaperFlag+"="+home, ReaperCommand, run)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return &reaper{cmd.Process, pipe}, nil
}

// dismiss kills the reaper if the journal is empty. Otherwise it closes the
// pipe, which makes the reaper start its work.
func (r *reaper) dismiss(empty bool) {
	if empty {
		_ = r.process.Kill()
		_, _ = r.process.Wait()
	}
	_ = r.pipe.Close()
}

// Reap is the reaper. It waits for the end of pipe, then destroys what the
// run's journal holds, again and again, and reports whether that is all gone.
// No signal but SIGKILL should end it: the one that ends apply may reach it too.
func (pool *Pool) Reap(pipe io.Reader) bool {
	j, err := journalOf(pool.cfg.Home, pool.cfg.Run)
	if err != nil {
		return false
	}
	_, _ = io.Copy(io.Discard, pipe)
	ctx, cancel := context.WithTimeout(context.Background(), reaperTimeout)
	defer cancel()
	ctx, stop := until(ctx, j.gone, nil)
	defer stop()
	for pause := time.Second; ctx.Err() == nil; pause = min(2*pause, time.Minute) {
		if pool.finish(ctx, []journal{j}, false); j.gone() {
			break
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return j.gone()
}
