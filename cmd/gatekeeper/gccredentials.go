package main

import (
	"context"
	"os"

	"gatekeeper/internal/lifecycle/lease"
	"gatekeeper/internal/receipt"
	"gatekeeper/internal/view"
)

// revokeLeft is the part of gc that needs the journal. It reports whether it
// found a credential, and the least that gc exits with.
func revokeLeft(ctx context.Context, dryRun bool) (found bool, code int) {
	home, err := lease.Home(os.Getenv)
	if err != nil { // with no home there is no journal
		return false, receipt.ExitPass
	}
	outcomes, err := lease.NewPool(lease.Config{Home: home}).RevokeLeft(context.WithoutCancel(ctx), dryRun)
	if err != nil {
		view.Error(stderr, err)
		code = receipt.ExitBlocked
	}
	for _, o := range outcomes {
		view.Finished(stdout, stderr, o, dryRun)
		if !o.Confirmed {
			code = receipt.ExitUnconfirmed
		}
	}
	return len(outcomes) > 0, code
}
