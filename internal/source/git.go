package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// git is one way to run git: a folder, an environment and leading options.
type git struct {
	dir     string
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

// configuredGit runs in dir with the operator's configuration, less its hooks
// and background work.
func configuredGit(dir string) git {
	return git{
		dir:     dir,
		env:     environ(func(name string) bool { return slices.Contains(repositoryVariables, name) }),
		options: []string{"-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false"},
	}
}

// operatorGit reads the operator's repository. It has no transport, so that a
// partial clone does not fetch into itself.
func operatorGit(dir string) git {
	return configuredGit(dir).with("GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1")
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

// newPrivateGit makes a bare repository below parent that obeys no
// configuration but its own, and reads the given object folders too.
func newPrivateGit(parent, format string, borrowed ...string) (git, error) {
	dir, err := os.MkdirTemp(parent, "git-")
	if err != nil {
		return git{}, err
	}
	for _, name := range []string{"refs", "objects/info", "objects/pack"} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			return git{}, err
		}
	}
	for name, text := range map[string]string{
		"HEAD":                    "ref: refs/gatekeeper/unborn\n",
		"config":                  fmt.Sprintf(privateConfig, format),
		"objects/info/alternates": strings.Join(borrowed, "\n"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return git{}, err
		}
	}
	env := environ(func(name string) bool { return strings.HasPrefix(name, "GIT_") && name != "GIT_EXEC_PATH" })
	return git{dir: dir, env: env}.with("GIT_DIR="+dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1"), nil
}

// with returns g with more variables.
func (g git) with(variables ...string) git {
	g.env = slices.Concat(g.env, variables)
	return g
}

// inWorkTree returns g with dir as its work tree.
func (g git) inWorkTree(dir string) git {
	g.dir = dir
	return g.with("GIT_WORK_TREE=" + dir)
}

// withIndex returns g with an index of its own, which done removes.
func (g git) withIndex() (_ git, done func(), err error) {
	dir, err := os.MkdirTemp(g.dir, "index-")
	return g.with("GIT_INDEX_FILE=" + filepath.Join(dir, "index")), func() { os.RemoveAll(dir) }, err
}

// stream runs a git command from stdin to stdout. Either may be nil.
func (g git) stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", slices.Concat(g.options, args)...)
	var stderr firstBytes
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = g.dir, g.env, stdin, stdout, &stderr
	// Without a terminal of its own, ssh cannot ask for anything.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); err != nil {
		return &gitError{command: args[0], stderr: string(stderr), cause: err}
	}
	return nil
}

// pipe runs a git command on the given input and returns its output, less the
// last newline.
func (g git) pipe(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var out strings.Builder
	err := g.stream(ctx, stdin, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	return g.pipe(ctx, nil, args...)
}

// commit is a commit's id, and that of its tree.
type commit struct{ ID, Tree string }

// commitOf returns the commit that ref names.
func (g git) commitOf(ctx context.Context, ref string) (commit, error) {
	if strings.HasPrefix(ref, ":/") { // a search, whose text would take in the suffix
		var err error
		if ref, err = g.run(ctx, "rev-parse", "--quiet", "--verify", ref); err != nil {
			return commit{}, err
		}
	}
	unknown := fmt.Errorf("%q is not one commit", ref)
	if strings.ContainsAny(ref, "\n\x00") {
		return commit{}, unknown
	}
	out, err := g.pipe(ctx, strings.NewReader(ref+"^{commit}\n"), "cat-file", "--batch=%(objectname)")
	if err != nil {
		return commit{}, err
	}
	id, content, _ := strings.Cut(out, "\n")
	firstLine, _, _ := strings.Cut(content, "\n")
	c := commit{ID: id, Tree: strings.TrimPrefix(firstLine, "tree ")}
	if !isObjectID(c.ID) || !isObjectID(c.Tree) {
		return commit{}, unknown
	}
	return c, nil
}

func isObjectID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// records splits the output of a command run with -z.
func records(out string) []string {
	if out == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00")
}

// nulTerminated is the input of a command run with -z.
func nulTerminated(paths []string) io.Reader {
	var b bytes.Buffer
	for _, path := range paths {
		b.WriteString(path)
		b.WriteByte(0)
	}
	return &b
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 2048-len(*b))]...)
	return len(p), nil
}

// gitError is a git command's failure, in git's own words.
type gitError struct {
	command string
	stderr  string
	cause   error
}

func (e *gitError) Unwrap() error { return e.cause }

func (e *gitError) Error() string {
	var said []string
	for line := range strings.Lines(e.stderr) {
		line = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(line), "fatal: "), "error: ")
		if file, ok := strings.CutPrefix(line, "U "); ok { // from a three-way apply
			line = "a conflict in " + file
		}
		if line != "" && len(said) < 3 && !strings.HasPrefix(line, "Applied patch") && !strings.HasPrefix(line, "Falling back") {
			said = append(said, line)
		}
	}
	return "git " + e.command + ": " + cmp.Or(withoutPassword(strings.Join(said, "; ")), e.cause.Error())
}

// machineFault reports whether an error comes from this machine's disk or
// memory, and so says nothing about the repository or the change.
func machineFault(err error) bool {
	if failure, ok := errors.AsType[*gitError](err); ok {
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && !exit.Exited() {
			return true // git was killed
		}
		said := strings.ToLower(failure.stderr)
		for _, words := range []string{"no space left on device", "out of diskspace", "quota exceeded", "input/output error", "read-only file system", "out of memory"} {
			if strings.Contains(said, words) {
				return true
			}
		}
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EROFS, syscall.ENOMEM, syscall.EAGAIN, syscall.EMFILE}, errno)
}

// withoutPassword drops the credentials of every web address in s.
func withoutPassword(s string) string {
	return regexp.MustCompile(`(https?://)[^/\s]*@`).ReplaceAllString(s, "$1")
}
