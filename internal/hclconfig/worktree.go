package hclconfig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
)

// Tree holds the files that a gate file may read. Its paths are absolute.
type Tree interface {
	// Root is the folder that holds them all.
	Root() string
	// Read returns a file, and its path once links are followed.
	Read(path string) (content []byte, real string, err error)
	// List returns the files below a folder, relative to it.
	List(dir string) ([]string, error)
}

// workTree is the git work tree around a gate file, or else its folder. A gate
// file may come from a pull request, so it reads only what could be committed.
type workTree struct {
	root   string
	git    bool
	listed map[string]bool // files that git has already said are not ignored
}

func newWorkTree(dir string) *workTree {
	if root, ok := git.Root(dir); ok {
		return &workTree{root: root, git: true, listed: map[string]bool{}}
	}
	return &workTree{root: dir}
}

func (t *workTree) Root() string { return t.root }

func (t *workTree) Read(path string) ([]byte, string, error) {
	real, err := t.resolve(path)
	if err != nil {
		return nil, "", err
	}
	if info, err := os.Stat(real); err != nil || !info.Mode().IsRegular() {
		return nil, "", errors.New("it is not a regular file")
	}
	if err := t.notIgnored(real); err != nil {
		return nil, "", err
	}
	content, err := readLimited(real)
	return content, real, err
}

func (t *workTree) resolve(path string) (string, error) {
	real, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	if err := within(t.root, real); err != nil {
		return "", fmt.Errorf("a link leads to where %w", err)
	}
	return real, nil
}

// notIgnored asks the repository that holds a path, and each one around that.
func (t *workTree) notIgnored(path string) error {
	for t.git && !t.listed[path] && path != t.root {
		repo, _ := git.Root(filepath.Dir(path))
		_, err := git.ReadOnly(repo).Run(context.Background(), "check-ignore", "-q", "--", "."+strings.TrimPrefix(path, strings.TrimSuffix(repo, "/")))
		if err == nil {
			return errors.New("git ignores it, so it may be private")
		}
		if git.ExitCode(err) != 1 {
			return err
		}
		path = repo
	}
	return nil
}

func (t *workTree) List(dir string) ([]string, error) {
	dir, err := t.resolve(dir)
	if err != nil {
		return nil, err
	}
	var names []string
	if t.git {
		if err := t.notIgnored(dir); err != nil {
			return nil, err
		}
		out, err := git.ReadOnly(dir).Run(context.Background(), "ls-files", "-z", "--cached", "--others", "--exclude-standard")
		if err != nil {
			return nil, err
		}
		names = git.Records(out)
	} else if err := fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		names = append(names, name)
		return err
	}); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(names, func(name string) bool {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || within(t.root, path) != nil {
			return true
		}
		if t.git {
			t.listed[path] = true
		}
		return false
	}), nil
}

func isGitDir(name string) bool { return strings.EqualFold(name, ".git") }

// within says why a path is not one that a gate file may name.
func within(root, path string) error {
	rel, err := filepath.Rel(root, path)
	if err != nil || !filepath.IsLocal(rel) {
		return fmt.Errorf("it is outside %s", root)
	}
	if slices.ContainsFunc(strings.Split(rel, "/"), isGitDir) {
		return errors.New("it is inside .git")
	}
	return nil
}

func realPath(path string) (string, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	// filepath.Abs would resolve ".." against $PWD, which may hold links.
	cwd, err := os.Getwd()
	if err == nil {
		cwd, err = filepath.EvalSymlinks(cwd)
	}
	return filepath.Join(cwd, path), err
}

// ErrTooLarge is the error for a file past [gate.MaxGateFile].
var ErrTooLarge = errors.New("it is larger than the limit of 4 MiB")

func readLimited(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, gate.MaxGateFile+1))
	if len(content) > gate.MaxGateFile {
		return nil, ErrTooLarge
	}
	return content, err
}

func cannotRead(name string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot read %s: %w", name, err)
}
