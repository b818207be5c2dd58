package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Commit is a commit's id, and that of its tree.
type Commit struct{ ID, Tree string }

// Commit returns the commit that ref names.
func (g Client) Commit(ctx context.Context, ref string) (Commit, error) {
	if strings.HasPrefix(ref, ":/") { // a search, whose text would take in the suffix
		var err error
		if ref, err = g.Run(ctx, "rev-parse", "--quiet", "--verify", ref); err != nil {
			return Commit{}, err
		}
	}
	unknown := fmt.Errorf("%q is not one commit", ref)
	if strings.ContainsAny(ref, "\n\x00") {
		return Commit{}, unknown
	}
	out, err := g.Pipe(ctx, strings.NewReader(ref+"^{commit}\n"), "cat-file", "--batch=%(objectname)")
	if err != nil {
		return Commit{}, err
	}
	id, content, _ := strings.Cut(out, "\n")
	firstLine, _, _ := strings.Cut(content, "\n")
	c := Commit{ID: id, Tree: strings.TrimPrefix(firstLine, "tree ")}
	if !IsObjectID(c.ID) || !IsObjectID(c.Tree) {
		return Commit{}, unknown
	}
	return c, nil
}

// IsObjectID reports whether s is a whole SHA-1 or SHA-256 id.
func IsObjectID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// FormatOf returns the object format of a repository that has this id.
func FormatOf(id string) string {
	if len(id) == 64 {
		return "sha256"
	}
	return "sha1"
}

// Root returns the top of the work tree that holds a folder. It starts no process.
func Root(dir string) (string, bool) {
	for {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir, true
		}
		if dir == filepath.Dir(dir) {
			return "", false
		}
		dir = filepath.Dir(dir)
	}
}
