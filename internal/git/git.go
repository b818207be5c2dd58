// Package git runs the git program, with an environment in which nothing that
// a repository or the caller's shell holds can send it elsewhere.
package git

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Client is one way to run git: a folder, an environment and leading options.
type Client struct {
	Dir     string
	env     []string
	options []string
}

// repositoryVariables point git at one repository. A hook inherits them.
var repositoryVariables = []string{
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_COMMON_DIR", "GIT_CONFIG", "GIT_DIR", "GIT_GRAFT_FILE",
	"GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_NAMESPACE", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX",
	"GIT_QUARANTINE_PATH", "GIT_SHALLOW_FILE", "GIT_WORK_TREE",
}

func environ(drop func(name string) bool) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return drop(name)
	})
	return append(env, "LC_ALL=C", "GIT_NO_REPLACE_OBJECTS=1", "GIT_OPTIONAL_LOCKS=0",
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never")
}

// Configured runs in dir with the operator's configuration, less its hooks
// and background work.
func Configured(dir string) Client {
	return Client{
		Dir: dir,
		env: environ(func(name string) bool {
			return slices.Contains(repositoryVariables, name) || strings.HasSuffix(name, "_PATHSPECS")
		}),
		options: []string{"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false"},
	}
}

// ReadOnly reads the operator's repository. It has no transport, so that a
// partial clone does not fetch into itself.
func ReadOnly(dir string) Client {
	return Configured(dir).With("GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1")
}

const privateConfig = `[core]
	repositoryFormatVersion = 1
	bare = true
	attributesFile = /dev/null
	compression = 1
	fsync = none
	precomposeUnicode = false
	protectHFS = true
	safecrlf = false
[extensions]
	objectFormat = %s
[fastimport]
	unpackLimit = 0
[pack]
	writeReverseIndex = false
`

// NewPrivate makes a bare repository below parent that obeys no
// configuration but its own, and reads the given object folders too.
func NewPrivate(parent, format string, borrowed ...string) (Client, error) {
	dir, err := os.MkdirTemp(parent, "git-")
	if err != nil {
		return Client{}, err
	}
	for _, name := range []string{"refs", "objects/info", "objects/pack"} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			return Client{}, err
		}
	}
	for name, text := range map[string]string{
		"HEAD":                    "ref: refs/gatekeeper/unborn\n",
		"config":                  fmt.Sprintf(privateConfig, format),
		"objects/info/alternates": strings.Join(borrowed, "\n"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return Client{}, err
		}
	}
	env := environ(func(name string) bool { return strings.HasPrefix(name, "GIT_") && name != "GIT_EXEC_PATH" })
	return Client{Dir: dir, env: env}.With("GIT_DIR="+dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1"), nil
}

// With returns g with more variables.
func (g Client) With(variables ...string) Client {
	g.env = slices.Concat(g.env, variables)
	return g
}

// WithOptions returns g with more options before each command's name.
func (g Client) WithOptions(options ...string) Client {
	g.options = slices.Concat(g.options, options)
	return g
}

// InWorkTree returns g with dir as its work tree.
func (g Client) InWorkTree(dir string) Client {
	g.Dir = dir
	return g.With("GIT_WORK_TREE=" + dir)
}

// WithIndex returns g with an index of its own, which done removes.
func (g Client) WithIndex() (_ Client, done func(), err error) {
	dir, err := os.MkdirTemp(g.Dir, "index-")
	return g.With("GIT_INDEX_FILE=" + filepath.Join(dir, "index")), func() { os.RemoveAll(dir) }, err
}

// Stream runs a git command from stdin to stdout. Either may be nil.
func (g Client) Stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", slices.Concat(g.options, args)...)
	var stderr firstBytes
	cmd.Dir = g.Dir
	cmd.Env = g.env
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	cmd.Stderr = &stderr
	// Without a terminal of its own, ssh cannot ask for anything.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); err != nil {
		return &Error{command: args[0], stderr: string(stderr), cause: err}
	}
	return nil
}

// Pipe runs a git command on the given input and returns its output, less the
// last newline.
func (g Client) Pipe(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var out strings.Builder
	err := g.Stream(ctx, stdin, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// Run is Pipe with no input.
func (g Client) Run(ctx context.Context, args ...string) (string, error) {
	return g.Pipe(ctx, nil, args...)
}

// Output starts a command and returns what it prints. Reading ends with the
// command's error, and closing stops it.
func (g Client) Output(ctx context.Context, stdin io.Reader, args ...string) io.ReadCloser {
	ctx, cancel := context.WithCancel(ctx)
	r, w := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		w.CloseWithError(g.Stream(ctx, stdin, w, args...))
	}()
	return readCloser{r, func() error {
		cancel()
		r.Close()
		<-ended
		return nil
	}}
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }

// Records splits the output of a command run with -z.
func Records(out string) []string {
	if out == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00")
}

// NulTerminated is the input of a command run with -z.
func NulTerminated(paths []string) io.Reader {
	var b bytes.Buffer
	for _, path := range paths {
		b.WriteString(path)
		b.WriteByte(0)
	}
	return &b
}
