package cloud

import (
	"slices"
	"strconv"
	"time"
)

// action is a change to a server that takes time.
type action struct {
	id, server   int64
	command      string
	started      time.Time
	done, failed bool
}

// act starts an action that calls then when it ends.
func (a *API) act(command string, server *object, takes time.Duration, fails bool, then func()) *action {
	act := &action{id: a.nextID(), server: server.number, command: command, started: time.Now()}
	a.actions = append(a.actions, act)
	a.after(takes, func() {
		act.done, act.failed = true, fails
		then()
	})
	return act
}

func (a *API) findAction(id string) *action {
	if i := slices.IndexFunc(a.actions, func(act *action) bool { return strconv.FormatInt(act.id, 10) == id }); i >= 0 {
		return a.actions[i]
	}
	return nil
}
