package kubernetes

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/provider/runnerbin"
	"gatekeeper/internal/receipt"
)

// endPatience is how long the cluster is given to say why a pod has ended. It
// is a variable so that tests need not wait.
var endPatience = 3 * time.Second

//go:embed launch.sh
var launchScript string

// host is a pod that has started.
type host struct {
	*namespace
	job, pod string
	facts    receipt.HostFacts
}

func (h *host) Facts() receipt.HostFacts { return h.facts }

func (h *host) Connect(ctx context.Context) (io.ReadWriteCloser, error) {
	command := []string{"/bin/sh", "-c", launchScript, "gatekeeper", runnerPath, provider.RunnerCommand}
	// A new node may take a moment before the API server can reach it.
	e, err := persist(ctx, func() (*execution, error) { return h.api.exec(ctx, h.pods()+"/"+h.pod, command) })
	if err != nil {
		return nil, h.blame(ctx, fmt.Errorf("cannot run a command in pod %s: %w", h.pod, err))
	}
	s := &stream{host: h, execution: e, stdout: bufio.NewReader(e)}
	s.open, s.close = context.WithCancel(context.Background())
	stop := context.AfterFunc(ctx, func() { s.Close() })
	err = h.launch(ctx, s)
	if !stop() {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// launch answers launch.sh until it has started the runner.
func (h *host) launch(ctx context.Context, s *stream) error {
	for {
		line, err := s.stdout.ReadSlice('\n')
		if errors.Is(err, provider.ErrGone) || errors.Is(err, provider.ErrDropped) {
			return err
		}
		if err != nil {
			return gate.Reasonf(gate.BadHost, "cannot start the runner in pod %s: %v", h.pod, err).
				WithHint("the image needs sh, gzip and the usual commands, as Debian's and Ubuntu's have")
		}
		switch said, machine, _ := strings.Cut(strings.TrimSpace(string(line)), " "); said {
		case "ready":
			return nil
		case "send":
			packed, err := h.packedRunner(ctx, machine)
			if err != nil {
				return err
			}
			// If a write fails, the next read says why.
			_, _ = fmt.Fprintln(s, len(packed))
			_, _ = s.Write(packed)
		default:
			return fmt.Errorf("cannot start the runner in pod %s: its shell printed %q", h.pod, line)
		}
	}
}

// packedRunner returns the runner for a machine, which is named as uname names it.
func (h *host) packedRunner(ctx context.Context, machine string) ([]byte, error) {
	path, err := h.runner(ctx, strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(machine))
	if err != nil {
		return nil, err
	}
	runner, err := runnerbin.Load(path)
	if err != nil {
		return nil, err
	}
	return runner.Gzip()
}

// blame returns what has become of the pod, if it has ended. Otherwise it returns err.
func (h *host) blame(ctx context.Context, err error) error {
	ctx, cancel := context.WithTimeout(ctx, endPatience)
	defer cancel()
	for looks := (backoff{}); ; {
		pods, listErr := h.podsOf(ctx, h.job)
		end := wasDeleted
		for _, p := range pods {
			if p.Metadata.Name == h.pod {
				end = p.end()
			}
		}
		if listErr != nil || end == endedByItself {
			return err
		}
		if end != "" {
			gone := gate.Reasonf(gate.ConnectionLost, "pod %s %s", h.pod, end)
			if strings.HasPrefix(end, endedForMemory) {
				gone = gone.WithHint("raise the host's memory; files in a room's /dev/shm and /run count towards it")
			}
			return provider.Mark(gone, provider.ErrGone)
		}
		// A connection that only dropped should be made again at once.
		if errors.Is(err, provider.ErrDropped) || looks.pause(ctx) != nil {
			return err
		}
	}
}

// stream is the runner's standard output and input.
type stream struct {
	*execution
	host   *host
	stdout *bufio.Reader
	open   context.Context // ends with Close
	close  context.CancelFunc
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.stdout.Read(p)
	if err != nil {
		err = s.host.blame(s.open, err)
	}
	return n, err
}

func (s *stream) Close() error {
	s.close()
	return s.execution.Close()
}
