package admin

import (
	"context"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/drift"
	"github.com/gantrymq/gantry/admin/job"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/record"
)

// Brokers is all that the operations know of the mode: what stands behind the state.
// internal/serve/standalone has the one for no real broker, and internal/attach the other.
type Brokers interface {
	Directory
	Changes
	DirectClients
	Replicas
	Stores
	SettingHolders
}

// Directory says which broker names there are, and how they are.
type Directory interface {
	// Names returns those that an operation covers if it names none.
	Names(*fsm.State) []string
	// Relays returns the addresses that stand for one in routes.
	Relays(name string) []string
	// Health asks the leader. LocalHealth asks no other node, and is current only on the leader.
	Health(context.Context, *fsm.State) Health
	LocalHealth(*fsm.State) Health
	// CheckRetired refuses a name that may not be forgotten.
	CheckRetired(name string) error
}

// Changes is the brokers' part in a change, in the order in which it comes.
type Changes interface {
	// Reserves reports whether a topic is RocketMQ's own, and Keeps whether the state may have a group.
	Reserves(topic string) bool
	Keeps(group string) bool
	// Sync brings the state and the brokers up to date, and warns of each that is not.
	Sync(context.Context, *Focus) (warnings []string)
	// Locate finds a position in each of some queues, or fails with ErrNoMessages.
	Locate(context.Context, *fsm.State, Position, []fsm.QueueKey) (offsets []int64, _ error)
	// Vet refuses a change that the brokers must not get, and warns of what they cannot.
	Vet(_ context.Context, _ *fsm.State, _ fsm.Edit, dryRun bool) (warnings []string, _ error)
	// VetMoves is the part of that which concerns moving consumers.
	VetMoves(context.Context, *fsm.State, fsm.Change) (warnings []string, _ error)
	// AwaitDelivery gives the brokers a moment to get a change, and the local state to hear of that.
	AwaitDelivery(context.Context)
	// HoldAfterRestore says why a restored backup reaches no broker and no consumer, or is blank if it does.
	HoldAfterRestore() string
}

// Focus is what an operation needs to be read afresh, on a broker so large that a poll passes over
// its quiet topics and groups. A nil one is everything.
type Focus struct {
	// Groups stand for their members, the topics on which they have offsets, their retries and their dead letters.
	Groups []string `json:"groups,omitempty"`
	// Topics stand for their queues and their readers.
	Topics []string `json:"topics,omitempty"`
	// DeadLetters stands for those of every group.
	DeadLetters bool `json:"deadLetters,omitempty"`
}

func onGroups(groups ...string) *Focus { return &Focus{Groups: groups} }

func onTopics(topics ...string) *Focus { return &Focus{Topics: topics} }

func onChange(change fsm.Change) *Focus {
	if change.ID == 0 { // This node has yet to hear of it.
		return nil
	}
	focus := onGroups(groupsOf(change)...)
	for _, g := range change.Groups {
		focus.Groups = append(focus.Groups, g.Name)
	}
	for _, t := range change.Topics {
		focus.Topics = append(focus.Topics, t.Name)
	}
	for _, r := range change.Rows {
		focus.Topics = append(focus.Topics, r.Topic)
	}
	return focus
}

// DirectClients are those that are connected straight to a broker, or to a proxy.
type DirectClients interface {
	// Members lists a group's relayed members too, and names the brokers and proxies that could not be asked.
	Members(_ context.Context, _ channels.Group, exceptOn ...string) (channels.Members, Missed)
	Ask(context.Context, channels.Member, channels.Question) channels.Answer
}

// Stores are where the messages are.
type Stores interface {
	// CheckStores refuses if there are none.
	CheckStores() error
	// Open connects to the master whose messages the state's offsets count.
	Open(_ context.Context, _ *fsm.State, broker string) (Store, error)
	// CheckWritable refuses a broker that Gantry may not write to.
	CheckWritable(_ *fsm.State, broker string) error
}

// Store is one connection, and so one run of a master. Nothing that it reads moves a group.
type Store interface {
	lag.Clock
	job.Master
	// Traits returns the fields of the type traits.
	Traits(context.Context) (version5, recreatesGroups bool, _ error)
	End(ctx context.Context, topic string, queue int32) (int64, error)
	Committed(context.Context, fsm.QueueKey) (int64, error)
	Range(ctx context.Context, topic string, queue int32) (body.QueueRange, error)
	// Park copies a message that Read returned to a group's dead letters.
	Park(_ context.Context, group string, _ record.Record) error
}

// Replicas are the masters and their slaves.
type Replicas interface {
	// Drift reads the selected ones now, masters first.
	Drift(context.Context, *fsm.State, drift.Selection) ([]drift.Replica, error)
	// RepairSlave writes the state's offsets to one.
	RepairSlave(context.Context, *fsm.State, drift.Replica) error
	// CopyToSlaves writes one group's to those that answer.
	CopyToSlaves(_ context.Context, _ *fsm.State, group string)
}
