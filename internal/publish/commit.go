package publish

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gatekeeper/internal/evidence"
	"gatekeeper/internal/git"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/text"
)

// maxSubject is how many characters of the task's first line are kept. GitHub
// takes no longer title for a pull request.
const maxSubject = 256

// addCommit makes the commit in repo, which already has its tree.
func addCommit(ctx context.Context, repo git.Client, rec *evidence.Record) (string, error) {
	task, err := rec.FS.Open(receipt.FileTask)
	if err != nil {
		return "", err
	}
	defer task.Close()
	r := rec.Result
	repo = repo.WithOptions("-c", "user.useConfigOnly=true", "-c", "i18n.commitEncoding=UTF-8")
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		repo = repo.With(fmt.Sprintf("%s_DATE=@%d +0000", role, max(r.Ended.Unix(), 0)))
		if _, err := repo.Run(ctx, "var", role+"_IDENT"); err != nil { // as in most CI jobs
			repo = repo.With(role+"_NAME=gatekeeper", role+"_EMAIL=gatekeeper@gatekeeper.invalid")
		}
	}
	return repo.Pipe(ctx, strings.NewReader(message(task, rec)), "commit-tree", "--no-gpg-sign", "-p", r.Inputs.SHA, r.Proved.Tree)
}

// message puts each piece of the evidence on one line, so that none can add a trailer.
func message(task io.Reader, rec *evidence.Record) string {
	r := rec.Result
	var proofs []string
	for _, proof := range r.Proof {
		proofs = append(proofs, string(proof))
	}
	lines := []string{
		cmp.Or(firstLine(task), "Apply the change that passed gate "+r.Gate),
		"",
		"Gatekeeper-Run: " + r.Run,
		"Gatekeeper-Gate: " + r.Gate,
		"Gatekeeper-Proof: " + strings.Join(proofs, ", "),
		"Gatekeeper-Receipt: sha256:" + rec.ReceiptSHA256(),
	}
	for i, line := range lines {
		lines[i] = text.Line(line)
	}
	return strings.Join(lines, "\n") + "\n"
}

// firstLine returns the first line that is not blank, however an editor saved it.
func firstLine(task io.Reader) string {
	const enough = 32 << 10 // less than the longest line that a scanner takes
	lines := bufio.NewScanner(io.LimitReader(transform.NewReader(task, unicode.BOMOverride(transform.Nop)), enough))
	for lines.Scan() {
		line := strings.TrimSpace(lines.Text())
		if characters := []rune(line); len(characters) > maxSubject {
			return string(characters[:maxSubject-1]) + "…"
		}
		if line != "" {
			return line
		}
	}
	return ""
}
