package publish

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
	"gatekeeper/internal/receipt"
)

// addTree puts the tree that was proved into repo. It is built in a private
// repository, where none of the operator's settings or filters can change it.
func addTree(ctx context.Context, repo git.Client, rec *evidence.Record) error {
	proved, err := rec.ProvedTree()
	if err != nil {
		return err
	}
	objects, err := repo.Run(ctx, "rev-parse", "--path-format=absolute", "--git-path", "objects")
	if err != nil {
		return gate.Reasonf(gate.BadSource, "cannot open the repository at %s: %v", repo.Dir, err).WithHint("name it with --repo PATH")
	}
	sha := rec.Result.Inputs.SHA
	pinned, err := repo.Commit(ctx, sha)
	if err != nil || pinned.ID != sha {
		return gate.Reasonf(gate.BadSource, "the repository at %s does not have the commit %s, on which the gate ran", repo.Dir, sha).
			WithHint("fetch it first, or name its repository with --repo PATH")
	}

	dir, err := os.MkdirTemp("", "gatekeeper.publish.")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	private, err := git.NewPrivate(dir, git.FormatOf(sha), objects)
	if err != nil {
		return err
	}
	built, err := applyPatch(ctx, private, pinned, rec)
	if err != nil {
		return fmt.Errorf("cannot apply %s to commit %.12s: %w", receipt.FilePatch, sha, err)
	}
	if built != proved {
		return fmt.Errorf("%w: it gives the tree %s, and the receipt names %s", ErrOtherTree, built, proved)
	}

	pack := private.Output(ctx, strings.NewReader(built+"\n^"+pinned.Tree+"\n"), "pack-objects", "--revs", "--stdout", "--quiet")
	defer pack.Close()
	return repo.Stream(ctx, pack, nil, "unpack-objects", "-q")
}

// ErrOtherTree says that the evidence contradicts itself.
var ErrOtherTree = errors.New(receipt.FilePatch + " is not the change that was proved")

// applyPatch returns the tree of the pinned commit with the recorded patch.
func applyPatch(ctx context.Context, private git.Client, pinned git.Commit, rec *evidence.Record) (string, error) {
	file, err := rec.FS.Open(receipt.FilePatch)
	if err != nil {
		return "", err
	}
	defer file.Close()
	diff := bufio.NewReader(file)
	if _, err := diff.Peek(1); errors.Is(err, io.EOF) {
		return pinned.Tree, nil
	}
	if _, err := private.Run(ctx, "read-tree", pinned.Tree); err != nil {
		return "", err
	}
	if _, err := private.Pipe(ctx, diff, "apply", "--cached", "--whitespace=nowarn"); err != nil {
		return "", err
	}
	return private.Run(ctx, "write-tree", "--missing-ok") // a partial clone lacks some files
}
