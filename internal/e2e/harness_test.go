//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/testkit"
)

// patience bounds any wait that no promise bounds more tightly.
var patience = 3 * time.Minute

// traced makes an agent's script leave a trace.
const traced = `echo '{"tool":"shell","args":{"command":"ls"}}' >>"$TRACE_PATH"`

// project is an operator's repository and environment.
type project struct {
	t    testing.TB
	Dir  string // the repository, where commands start
	Home string // the operator's
	Temp string // TMPDIR, which holds the scratch folders
	Out  string // where apply writes evidence
	SHA  string
	Env  []string // of every command; later entries win
}

// newProject commits files to a new repository. Its paths hold a space and an accent.
func newProject(t testing.TB, files testkit.Files) *project {
	t.Helper()
	testkit.Root(t)
	base := t.TempDir()
	p := &project{
		t: t, Dir: filepath.Join(base, "my dépôt"), Home: filepath.Join(base, "home"),
		Temp: filepath.Join(base, "tmp"), Out: filepath.Join(base, "out"),
	}
	for _, dir := range []string{p.Dir, p.Home, p.Temp} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	p.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.Home, "TMPDIR=" + p.Temp, "GATEKEEPER_HOME=" + filepath.Join(base, "state")}
	p.SHA = testkit.Commit(t, p.Dir, files)
	return p
}

// heredoc returns a shell script as an HCL string, with nothing interpolated.
func heredoc(script string) string {
	return "<<EOT\n" + strings.NewReplacer("${", "$${", "%{", "%%{").Replace(script) + "\nEOT\n"
}

// process is a gatekeeper command, running or ended.
type process struct {
	p              *project
	Cmd            *exec.Cmd
	Stdout, Stderr lockedBuffer
	Exit           int // once ended; 128+n for signal n
	done           chan struct{}
}

// command returns a gatekeeper command that has not started.
func (p *project) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testkit.Binary(p.t), args...)
	cmd.Dir, cmd.Env = p.Dir, p.Env
	return cmd
}

// start starts gatekeeper. It is killed when the test ends.
func (p *project) start(args ...string) *process {
	p.t.Helper()
	return p.launch(p.command(args...))
}

// launch is start for a command that needs more than arguments.
func (p *project) launch(cmd *exec.Cmd) *process {
	p.t.Helper()
	r := &process{p: p, Cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &r.Stdout
	}
	cmd.Stderr, cmd.WaitDelay = &r.Stderr, time.Second
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		defer close(r.done)
		_ = cmd.Wait() // the status says it all
		r.Exit = cmd.ProcessState.ExitCode()
		if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			r.Exit = 128 + int(status.Signal())
		}
	}()
	p.t.Cleanup(func() {
		_ = cmd.Process.Kill() // it has usually ended
		<-r.done
	})
	return r
}

// run runs gatekeeper to its end.
func (p *project) run(args ...string) *process {
	p.t.Helper()
	return p.start(args...).wait()
}

// startApply starts apply, streaming logs, with the evidence in p.Out.
func (p *project) startApply(args ...string) *process {
	p.t.Helper()
	return p.start(append([]string{"apply", "--verbose", "--out", p.Out}, args...)...)
}

// apply runs apply, with the evidence in p.Out.
func (p *project) apply(args ...string) *process {
	p.t.Helper()
	return p.run(append([]string{"apply", "--out", p.Out}, args...)...)
}

func (r *process) wait() *process {
	r.p.t.Helper()
	select {
	case <-r.done:
	case <-time.After(patience):
		r.p.t.Fatalf("%q is still running:\n%s", r.Cmd.Args[1:], r.Output())
	}
	return r
}

// Output returns all that was printed so far.
func (r *process) Output() string { return r.Stdout.String() + r.Stderr.String() }

// await waits until the command has printed text.
func (r *process) await(text string) *process {
	r.p.t.Helper()
	eventually(r.p.t, patience, "the output to hold "+text, func() bool {
		select {
		case <-r.done:
			r.says(text)
		default:
		}
		return strings.Contains(r.Output(), text)
	})
	return r
}

func (r *process) signal(sig syscall.Signal) *process {
	r.p.t.Helper()
	if err := r.Cmd.Process.Signal(sig); err != nil {
		r.p.t.Fatalf("%v:\n%s", err, r.Output())
	}
	return r
}

// exits requires an exit code.
func (r *process) exits(code int) *process {
	r.p.t.Helper()
	if r.wait().Exit != code {
		r.p.t.Fatalf("%q exited with %d, want %d:\n%s", r.Cmd.Args[1:], r.Exit, code, r.Output())
	}
	return r
}

// says requires each text in the output.
func (r *process) says(texts ...string) *process {
	r.p.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Output(), text) {
			r.p.t.Fatalf("the output lacks %q:\n%s", text, r.Output())
		}
	}
	return r
}

// ends requires the only gate to end with exactly these reasons, in any order,
// and the verdict and exit code that go with them. No reason is a PASS.
func (r *process) ends(codes ...gate.Code) *receipt.Result {
	r.p.t.Helper()
	r.wait()
	receipts, _ := filepath.Glob(filepath.Join(r.p.Out, "*", receipt.FileReceipt))
	if len(receipts) != 1 {
		r.p.t.Fatalf("found %d receipts, want 1:\n%s", len(receipts), r.Output())
	}
	result := r.p.receipt(filepath.Base(filepath.Dir(receipts[0])))
	var got []gate.Code
	for _, reason := range result.Reasons {
		got = append(got, reason.Code)
	}
	slices.Sort(got)
	if want := slices.Sorted(slices.Values(codes)); !slices.Equal(slices.Compact(got), want) {
		r.p.t.Fatalf("the reasons are %v, want %v:\n%s", got, want, r.Output())
	}
	verdict, exit := gate.Pass, receipt.ExitPass
	if slices.ContainsFunc(codes, func(c gate.Code) bool { return c.Verdict() == gate.Fail }) {
		verdict, exit = gate.Fail, receipt.ExitFail
	} else if len(codes) > 0 {
		verdict, exit = gate.Blocked, receipt.ExitBlocked
	}
	if r.exits(exit); result.Verdict != verdict {
		r.p.t.Fatalf("the verdict is %v, want %v", result.Verdict, verdict)
	}
	return result
}

// evidence returns a file of a gate's evidence in p.Out.
func (p *project) evidence(gateName, file string) string {
	p.t.Helper()
	data, err := os.ReadFile(filepath.Join(p.Out, gateName, file))
	if err != nil {
		p.t.Fatal(err)
	}
	return string(data)
}

func (p *project) receipt(gateName string) *receipt.Result {
	p.t.Helper()
	var result receipt.Result
	if err := json.Unmarshal([]byte(p.evidence(gateName, receipt.FileReceipt)), &result); err != nil {
		p.t.Fatal(err)
	}
	return &result
}

// scratchFolders lists what gatekeeper has in p.Temp.
func (p *project) scratchFolders() []string {
	found, _ := filepath.Glob(filepath.Join(p.Temp, "gatekeeper-*"))
	return found
}

// eventually waits for a condition.
func eventually(t testing.TB, limit time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s", limit, what)
		}
	}
}

// exists reports whether there is anything at path.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist)
}

type lockedBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (l *lockedBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.Write(p)
}

func (l *lockedBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.String()
}
