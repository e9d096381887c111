package standalone

import (
	"context"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/drift"
	"github.com/gantrymq/gantry/fsm"
)

// Brokers is [admin.Brokers] where there is no real one: the state is all there is, so nothing
// is read, delivered or compared.
type Brokers struct{}

var errStandalone = admin.Refusal("this node is standalone; start it with --attach to put it beside real brokers")

// Names returns the one broker name.
func (Brokers) Names(*fsm.State) []string { return []string{brokerName} }

// Relays returns none.
func (Brokers) Relays(string) []string { return nil }

// Health is blank.
func (Brokers) Health(context.Context, *fsm.State) admin.Health { return admin.Health{} }

// LocalHealth is blank.
func (Brokers) LocalHealth(*fsm.State) admin.Health { return admin.Health{} }

// Sync has nothing to read.
func (Brokers) Sync(context.Context, *admin.Focus) (warnings []string) { return nil }

// Reserves reports whether a broker would keep a topic for itself.
func (Brokers) Reserves(topic string) bool { return isSystemTopic(topic) }

// Keeps is true of every group.
func (Brokers) Keeps(string) bool { return true }

// Vet allows every change.
func (Brokers) Vet(context.Context, *fsm.State, fsm.Edit, bool) (warnings []string, _ error) {
	return nil, nil
}

// VetMoves allows them all.
func (Brokers) VetMoves(context.Context, *fsm.State, fsm.Change) (warnings []string, _ error) {
	return nil, nil
}

// AwaitDelivery has nothing to wait for.
func (Brokers) AwaitDelivery(context.Context) {}

// HoldAfterRestore is blank: a restore moves consumers as any change does.
func (Brokers) HoldAfterRestore() string { return "" }

// CheckRetired refuses.
func (Brokers) CheckRetired(string) error { return errStandalone }

// Locate takes the present for a queue's end.
func (Brokers) Locate(_ context.Context, state *fsm.State, at admin.Position, queues []fsm.QueueKey) (offsets []int64, _ error) {
	if at.Past {
		return nil, admin.ErrNoMessages
	}
	for _, key := range queues {
		offsets = append(offsets, offsetAt(state, key, at))
	}
	return offsets, nil
}

// offsetAt takes the past for the start, since repeating a message beats skipping one.
func offsetAt(state *fsm.State, key fsm.QueueKey, at admin.Position) int64 {
	if at.Edge == admin.AtStart || at.Past {
		return 0
	}
	return state.QueueEnd(key.Broker, key.Topic, key.Queue)
}

// Members returns none: every client is on a node.
func (Brokers) Members(context.Context, channels.Group, ...string) (channels.Members, admin.Missed) {
	return nil, admin.Missed{}
}

// Ask is never given a member.
func (Brokers) Ask(context.Context, channels.Member, channels.Question) channels.Answer {
	return channels.Answer{Missed: errStandalone.Error()}
}

// Drift refuses.
func (Brokers) Drift(context.Context, *fsm.State, drift.Selection) ([]drift.Replica, error) {
	return nil, errStandalone
}

// RepairSlave refuses.
func (Brokers) RepairSlave(context.Context, *fsm.State, drift.Replica) error { return errStandalone }

// CopyToSlaves has none to copy to.
func (Brokers) CopyToSlaves(context.Context, *fsm.State, string) {}

// CheckStores refuses.
func (Brokers) CheckStores() error { return errStandalone }

// Open refuses.
func (Brokers) Open(context.Context, *fsm.State, string) (admin.Store, error) {
	return nil, errStandalone
}

// CheckWritable refuses.
func (Brokers) CheckWritable(*fsm.State, string) error { return errStandalone }

// ReadSetting refuses.
func (Brokers) ReadSetting(context.Context, *fsm.State, string, string) ([]*string, error) {
	return nil, errStandalone
}

// WriteSetting has nobody to write to.
func (Brokers) WriteSetting(context.Context, *fsm.State, string, string, *string) (topics int, _ error) {
	return 0, nil
}

// ForbiddenTopics returns none.
func (Brokers) ForbiddenTopics(context.Context, *fsm.State, string, string) ([]string, error) {
	return nil, nil
}
