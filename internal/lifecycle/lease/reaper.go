package lease

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"gatekeeper/internal/credential"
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
	pipe    io.WriteCloser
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

// mintNews is what the reaper needs to know of a credential, and no file may hold.
// The latest news of an id replaces the earlier.
type mintNews struct {
	ID    string
	Group int    // the process group of its program, while that is minting
	Value []byte // once it has ended
}

// tell sends news in one write, so it may be called concurrently. If the reaper
// is dead, the journal still has the id.
func (r *reaper) tell(news mintNews) { _ = json.NewEncoder(r.pipe).Encode(news) }

// listen returns the news once the pipe has ended. It kills a program that is
// still minting, which could otherwise do so after the revocation.
func listen(pipe io.Reader) map[string]mintNews {
	latest := map[string]mintNews{}
	for in := json.NewDecoder(pipe); ; {
		var news mintNews
		if in.Decode(&news) != nil {
			break
		}
		latest[news.ID] = news
	}
	_, _ = io.Copy(io.Discard, pipe)
	for _, news := range latest {
		if news.Group != 0 {
			_ = credential.Kill(news.Group) // it may have ended by itself
		}
	}
	return latest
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
	pool.minted = listen(pipe)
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
