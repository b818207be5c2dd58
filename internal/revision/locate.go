package revision

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"gatekeeper/internal/git"
)

const maxLinks = 40

// Locate returns the top of the work tree that holds a path, which is empty if
// none does, and the path from there made absolute.
//
// The work tree may be a pull request's, which can turn any folder into a link
// or a submodule. So nothing that a repository tracks is followed, and the path
// need not exist.
func Locate(path string) (root, located string, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return "", "", err
	}
	rest := strings.Split(path, "/")
	located = "/"
	for links := 0; len(rest) > 0; {
		located = filepath.Join(located, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(located)
		if err != nil {
			break
		}
		isLink := info.Mode()&fs.ModeSymlink != 0
		if _, err := os.Lstat(filepath.Join(located, ".git")); err != nil && !isLink {
			continue
		}
		if root != "" {
			if tracked, err := Tracked(root, located); err != nil {
				return "", "", err
			} else if tracked {
				break
			}
		}
		if !isLink {
			root = located
			continue
		}
		target, err := os.Readlink(located)
		if links++; err != nil || links > maxLinks {
			return "", "", fmt.Errorf("cannot follow the links in %s", path)
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(located), target)
		}
		rest = append(strings.Split(filepath.Clean(target), "/"), rest...)
		root = ""
		located = "/"
	}
	return root, filepath.Join(located, filepath.Join(rest...)), nil
}

// Tracked reports whether a work tree's index has a path, a file below it, or a
// link or submodule on the way to it.
func Tracked(root, path string) (bool, error) {
	rel, err := filepath.Rel(root, path)
	if err != nil {
		return false, err
	}
	// Where the file system ignores case, a path may be tracked under another spelling.
	rel = strings.ToLower(rel)
	top, _, _ := strings.Cut(rel, "/")
	out, err := git.ReadOnly(root).Run(context.Background(), "ls-files", "-z", "--", ":(literal,icase)"+top)
	for _, name := range git.Records(strings.ToLower(out)) {
		if strings.HasPrefix(name+"/", rel+"/") || strings.HasPrefix(rel, name+"/") {
			return true, nil
		}
	}
	return false, err
}
