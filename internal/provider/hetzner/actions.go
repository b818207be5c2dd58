package hetzner

import (
	"context"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"gatekeeper/internal/provider/cloud"
)

// actionsPerCall keeps the query short, and the reply on one page.
const actionsPerCall = 25

// finish waits for a server's actions to succeed; one that fails is an error
// with the cause given. Without ids, as after a lost reply or another process's
// call, it waits for those that are running.
func (a *api) finish(ctx context.Context, server int64, ids []int64, failure cloud.Cause) error {
	if len(ids) == 0 {
		err := cloud.Poll(ctx, func() (bool, error) {
			running, err := a.running.Get(ctx)
			for _, action := range running {
				if slices.ContainsFunc(action.Resources, func(r *hcloud.ActionResource) bool {
					return r.Type == hcloud.ActionResourceTypeServer && r.ID == server
				}) {
					ids = append(ids, action.ID)
				}
			}
			return true, err
		})
		if err != nil || len(ids) == 0 {
			return err
		}
	}
	var failed error
	err := cloud.Poll(ctx, func() (bool, error) {
		actions, err := a.actions.Get(ctx, ids...)
		done := true
		for _, id := range ids {
			action := actions[id]
			if action != nil && action.Status == hcloud.ActionStatusError {
				failed = cloud.Errorf(failure, "hetzner says: %s failed: %s, %s", action.Command, action.ErrorMessage, action.ErrorCode)
			}
			done = done && action != nil && action.Status == hcloud.ActionStatusSuccess
		}
		return done || failed != nil, err
	})
	if err != nil {
		return err
	}
	return failed
}

func (a *api) fetchActions(ctx context.Context, ids []int64) (map[int64]*hcloud.Action, error) {
	byID := map[int64]*hcloud.Action{}
	for chunk := range slices.Chunk(ids, actionsPerCall) {
		actions, _, err := a.sdk.Action.List(ctx, hcloud.ActionListOpts{ID: chunk})
		if err != nil {
			return nil, classify(err)
		}
		for _, action := range actions {
			byID[action.ID] = action
		}
	}
	return byID, nil
}

func (a *api) fetchRunning(ctx context.Context, _ []int64) ([]*hcloud.Action, error) {
	actions, err := a.sdk.Server.Action.All(ctx, hcloud.ActionListOpts{
		ListOpts: hcloud.ListOpts{PerPage: perPage}, Status: []hcloud.ActionStatus{hcloud.ActionStatusRunning},
	})
	return actions, classify(err)
}
