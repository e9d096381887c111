package fence

import (
	"time"

	"github.com/gantrymq/gantry/fsm"
)

// window spans two heartbeats, by when a connection has said who it is.
const window = 60 * time.Second

// Due returns what the leader is to close or lift. age is how long it has known of a reset,
// and is asked of every one.
func Due(state *fsm.State, age func(fsm.ResetEpoch) time.Duration, anyOnline func(group string, clients []string) bool) (due fsm.AgeResets) {
	for reset := range state.Resets() {
		epoch := fsm.ResetEpoch{RowKey: reset.RowKey, Epoch: reset.Epoch}
		switch {
		case age(epoch) <= window:
		case !anyOnline(reset.Group, reset.Members):
			due.Lift = append(due.Lift, epoch)
		case reset.Open:
			due.Close = append(due.Close, epoch)
		}
	}
	return due
}
