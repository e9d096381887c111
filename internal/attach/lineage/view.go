package lineage

import "github.com/gantrymq/gantry/fsm"

// view is what the local state says of one group's queue.
type view struct {
	fsm.Lineage
	unanchored       bool
	broker           fsm.Broker
	stored           int64
	change           uint64
	keepsTruncations bool
	// deleted means that the topic is gone from the state, so the master may have its successor by now.
	deleted bool
}

func viewOf(state *fsm.State, key fsm.QueueKey) view {
	b, _ := state.Broker(key.Broker)
	d, _ := state.Delivery(key.Subject())
	v := view{
		Lineage: state.Lineage(key.OnBroker()), broker: b, stored: state.Offset(key),
		change: d.Change, keepsTruncations: state.Level() >= fsm.LineageLevel,
	}
	v.unanchored = v.UnanchoredAt(state.KnownEnd(key.Broker, key.Topic, key.Queue))
	v.deleted = !v.held() && state.Orphaned(key.OnBroker())
	if v.held() { // The state may be far older than the consumers.
		v.stored = fsm.NoOffset
	}
	return v
}

func (v view) held() bool { return v.broker.Held != "" }

// run returns the master whose messages the state's offsets and anchors count.
func (v view) run() fsm.Master {
	if v.Unverified != (fsm.Master{}) {
		return v.Unverified
	}
	return v.broker.Master
}

// blank is so for a node that has just started, until there is a leader.
func (v view) blank() bool { return v.broker.Master == fsm.Master{} }

func (v view) verified(master fsm.Master) bool {
	return v.broker.Master == master && v.Unverified == fsm.Master{}
}

func (v view) lastTruncation() uint64 {
	if len(v.Truncations) == 0 {
		return 0
	}
	return v.Truncations[len(v.Truncations)-1].Index
}

// Verified reports whether a queue's stored offsets count a master's messages.
func Verified(state *fsm.State, queue fsm.Queue, master fsm.Master) bool {
	b, _ := state.Broker(queue.Broker)
	return b.Master == master && state.Lineage(queue).Unverified == fsm.Master{}
}
