package evidence

import (
	"crypto/sha256"
	"fmt"

	"gatekeeper/internal/gate"
	"gatekeeper/internal/git"
)

// ReceiptSHA256 returns the hash of the receipt, which covers every other file.
func (rec *Record) ReceiptSHA256() string { return fmt.Sprintf("%x", sha256.Sum256(rec.receipt)) }

// ProvedTree returns git's id for the tree that the checks ran on. When there is
// no error, the receipt's commit is a whole id too.
func (rec *Record) ProvedTree() (string, error) {
	r := rec.Result
	if r.Proved == nil || !git.IsObjectID(r.Proved.Tree) || !git.IsObjectID(r.Inputs.SHA) {
		return "", gate.Reasonf(gate.BadConfig, "the receipt does not say which tree was proved").
			WithHint("it is from an older gatekeeper, or the run ended before it had a patch; run the gate again")
	}
	return r.Proved.Tree, nil
}
