//go:build linux

package runner

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/provider"
	"gatekeeper/internal/runner/wire"
	"gatekeeper/internal/testkit"
)

// testHost is a real runner, in its private view of this machine.
type testHost struct {
	*Client
	t    *testing.T
	temp string
}

// startRunner starts a runner in a new mount namespace, after a shell script
// that finds the runner's temporary folder in $TEMP.
func startRunner(t *testing.T, before string) *testHost {
	t.Helper()
	testkit.Root(t)
	h := &testHost{t: t, temp: t.TempDir()}
	cmd := exec.Command(testkit.Tool(t, "unshare", "util-linux"), "--mount", "--propagation=private",
		"sh", "-ec", before+"\nexec \"$@\"", "sh", testkit.Runner(t), provider.RunnerCommand, provider.RunnerLocal)
	cmd.Env = append(os.Environ(), "TEMP="+h.temp)
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	h.Client, err = NewClient(struct {
		io.Reader
		io.WriteCloser
	}{out, in})
	must(t, err)
	t.Cleanup(func() {
		h.Close()
		must(t, cmd.Wait())
	})
	return h
}

func (h *testHost) preparation() wire.Prepare {
	return wire.Prepare{ID: "test", TempDir: h.temp, Lifetime: 10 * time.Minute}
}

func newHost(t *testing.T, before string) *testHost {
	t.Helper()
	h := startRunner(t, before)
	_, err := h.Prepare(t.Context(), h.preparation(), io.Discard)
	must(t, err)
	return h
}

type testRoom struct {
	*Room
	t *testing.T
}

// open makes a user, and a room whose commands start in dir of a commit of the files.
func (h *testHost) open(user, dir string, files testkit.Files) testRoom {
	t := h.t
	t.Helper()
	repo := t.TempDir()
	commit := testkit.Commit(t, repo, files)
	testkit.Git(t, repo, "repack", "-adq")
	pack := "pack-" + user
	for _, suffix := range []string{".pack", ".idx"} {
		found, _ := filepath.Glob(repo + "/.git/objects/pack/*" + suffix)
		must(t, h.Put(t.Context(), pack+suffix, found[0]))
	}
	must(t, h.AddUser(t.Context(), user))
	open := wire.Open{User: user, Room: "proof", Dir: dir, Checkouts: []gate.Checkout{{Path: ".", Commit: commit, Pack: pack}}}
	r, err := h.Open(context.Background(), open, func(gate.Connection) {})
	must(t, err)
	return testRoom{r, t}
}

func newRoom(t *testing.T, files testkit.Files) testRoom {
	t.Helper()
	return newHost(t, "").open("tester", ".", files)
}

func (r testRoom) try(e wire.Exec) (wire.Exit, string, error) {
	e.Timeout = 5 * time.Minute
	if e.Phase == "" {
		e.Phase = gate.PhaseCheck
	}
	var output strings.Builder
	exit, err := r.Exec(r.t.Context(), e, Streams{Output: &output})
	return exit, output.String(), err
}

// run runs a command that must succeed.
func (r testRoom) run(e wire.Exec) (wire.Exit, string) {
	r.t.Helper()
	exit, output, err := r.try(e)
	if err != nil || exit.Code != 0 {
		r.t.Fatalf("%.200s\nexit %d, %v\n%s", e.Script, exit.Code, err, output)
	}
	return exit, output
}

func (r testRoom) sh(script string) string {
	r.t.Helper()
	_, output := r.run(wire.Exec{Script: script})
	return output
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func file(path, text string) gate.File {
	return gate.File{Path: path, Mode: gate.ModeFile, Data: []byte(text)}
}

// listOutputs gives a command's output files as "path=text ...".
func listOutputs(exit wire.Exit) string {
	var list []string
	for _, f := range exit.Outputs {
		list = append(list, f.Path+"="+strings.TrimSpace(string(f.Data)))
	}
	return strings.Join(list, " ")
}
