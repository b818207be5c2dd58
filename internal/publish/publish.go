// Package publish turns the evidence of a PASS into a branch. It adds objects
// and one ref to the operator's repository, and changes nothing else there.
package publish

import (
	"context"
	"fmt"
	"strings"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
)

// Target says where the commit goes.
type Target struct {
	Repo   string // a folder of a repository that has the pinned commit
	Branch string
	Remote string // a name or a URL; empty for no push
}

// Branch makes the branch for a PASS that has been verified, and returns its
// commit. The same evidence and author always give the same commit, and a
// branch that is already there counts as made. So it is safe to repeat.
func Branch(ctx context.Context, rec *evidence.Record, to Target) (commit string, err error) {
	repo := git.ReadOnly(to.Repo)
	ref, err := branchRef(ctx, to.Branch)
	if err != nil {
		return "", err
	}
	if err := addTree(ctx, repo, rec); err != nil {
		return "", err
	}
	if commit, err = addCommit(ctx, repo, rec); err != nil {
		return "", err
	}
	created, err := createRef(ctx, repo, ref, commit)
	if err != nil || to.Remote == "" {
		return commit, err
	}
	err = push(ctx, git.Configured(to.Repo), to.Remote, ref, commit)
	if err != nil && created {
		// If the branch stays after all, the next try finds it at the right commit.
		_, _ = repo.Run(context.WithoutCancel(ctx), "update-ref", "-d", ref, commit)
	}
	return commit, err
}

const branchPrefix = "refs/heads/"

func branchRef(ctx context.Context, name string) (string, error) {
	ref := branchPrefix + name
	_, err := git.ReadOnly("").Run(ctx, "check-ref-format", ref)
	if err != nil && git.ExitCode(err) != 1 {
		return "", err
	}
	// Git accepts the last three as refs, but reads them as something else when they are typed.
	if err != nil || name == "HEAD" || strings.HasPrefix(name, "-") || strings.HasPrefix(name, "refs/") {
		return "", gate.Reasonf(gate.BadConfig, "--branch %q is not a name for a branch", name).WithHint("use a name such as gatekeeper/fix-login")
	}
	return ref, nil
}

// createRef reports whether the ref is new.
func createRef(ctx context.Context, repo git.Client, ref, commit string) (created bool, _ error) {
	// With an empty old value, git creates the ref only if there is none.
	_, err := repo.Run(ctx, "update-ref", "-m", "gatekeeper publish", ref, commit, "")
	if err == nil {
		return true, nil
	}
	name := strings.TrimPrefix(ref, branchPrefix)
	switch found, _ := repo.Run(ctx, "show-ref", "--verify", "--hash", ref); found {
	case commit:
		return false, nil
	case "":
		return false, fmt.Errorf("cannot make the branch %s: %w", name, err)
	}
	return false, taken(name, "the repository")
}

func push(ctx context.Context, repo git.Client, remote, ref, commit string) error {
	// A lease with an empty value demands that the remote has no such branch.
	// A plain push would move one that is an ancestor, such as the main branch.
	out, err := repo.Run(ctx, "push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no",
		"--force-with-lease="+ref+":", "--", remote, commit+":"+ref)
	name := strings.TrimPrefix(ref, branchPrefix)
	switch {
	case err == nil:
		return nil
	case strings.Contains(out, "\t[rejected] (stale info)"):
		return taken(name, git.WithoutPassword(remote))
	}
	return gate.Reasonf(gate.BadSource, "cannot push the branch %s to %s: %v", name, git.WithoutPassword(remote), err).
		WithHint(`"git push" must work there without asking anything: use ssh-agent or a credential helper`)
}

func taken(branch, where string) error {
	return gate.Reasonf(gate.BadConfig, "%s already has a branch %s, at another commit", where, branch).
		WithHint("choose another name with --branch; publish never moves a branch")
}
