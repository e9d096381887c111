package attach

import (
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach/lineage"
)

// moveTime outlasts the 10 s for which consumers that were told to move go on committing
// their old offsets.
const moveTime = 15 * time.Second

// OffsetFacts are all that bears on whether a stored offset or the master's is right.
type OffsetFacts struct {
	// Stored is the state's and Seen the master's. Either may be NoOffset.
	Stored, Seen int64
	// Proved is how far Seen cannot count messages that are lost.
	Proved int64
	// Vouched is the latest commit that a node has passed to this master, or NoOffset.
	Vouched int64
	// Ours means that Gantry owns the group's offsets.
	Ours bool
	// Stale means that this replica cannot confirm that it is current.
	Stale bool
	// NewRun means that the master has restarted or changed since the two were last compared.
	NewRun bool

	held, pending, fenced, pops bool
	// flagged is set for a recorded loss, at which the master had flaggedAt.
	flagged   bool
	flaggedAt int64
	// trusted is what the recorded truncations leave of Seen, should it be older than they are.
	trusted int64
	// creating means that the topic has yet to be delivered. 4.9 keeps the offsets of a deleted one.
	creating bool
	// unsettled means that a change was delivered so lately that the broker may yet lose it.
	unsettled bool
	// moving means that direct members have only just been told to move.
	moving bool
}

// FactsOf fills in what the state knows, for an offset that its registered master has.
func (rc *Reconciler) FactsOf(state *fsm.State, key fsm.QueueKey, seen int64) OffsetFacts {
	f := factsOf(state, key, seen, state.Ownership(key.Broker, key.Group), time.Now())
	b, _ := state.Broker(key.Broker)
	f.held = rc.held(b) != ""
	return f
}

func factsOf(state *fsm.State, key fsm.QueueKey, seen int64, a fsm.Ownership, now time.Time) OffsetFacts {
	b, _ := state.Broker(key.Broker)
	loss, flagged := state.Loss(key.Record())
	reset := state.Reset(key.RowKey)
	f := OffsetFacts{
		Stored: state.Offset(key), Seen: seen, Proved: fsm.Unbounded, Vouched: fsm.NoOffset,
		Ours: a.Owner == fsm.OwnerGantry && !b.IsStatic(key.Topic), NewRun: b.Unchecked,
		held: b.Held != "", pending: state.Undelivered(key.Subject()), fenced: reset.Open && len(reset.Members) > 0,
		flagged: flagged, flaggedAt: loss.Seen, pops: a.Owner == fsm.OwnerPOP,
		trusted: state.Lineage(key.OnBroker()).Trusted(seen, ""), creating: state.Undelivered(fsm.TopicSubject(key.Broker, key.Topic)),
	}
	d, _ := state.Delivery(key.Subject())
	if _, wasSent := d.Queue(key.Queue); wasSent && d.Stage == fsm.Delivered {
		f.unsettled, f.moving = true, d.Online && now.Sub(time.UnixMilli(d.StageMillis)) < moveTime
		f.pending = f.pending || f.NewRun && untaken(state, d)
	}
	return f
}

// untaken reports whether a delivery went to direct consumers that have been paused ever since. A
// broker keeps it for them in memory, and they go on committing their old offsets.
func untaken(state *fsm.State, d fsm.Delivery) bool {
	pause, paused := state.Pause(d.Group)
	return d.Online && paused && pause.Audit.UnixMillis <= d.StageMillis
}

// Vouch takes a relayed commit into account, unless it was made to another master, or without
// knowing of the latest change.
func (f *OffsetFacts) Vouch(state *fsm.State, c lineage.Commit, master fsm.Master) {
	b, _ := state.Broker(c.Key.Broker)
	if d, pending := state.Delivery(c.Key.Subject()); !pending || d.Change == c.Change {
		f.Vouched = max(f.Vouched, c.Under(master, b, state.Lineage(c.Key.OnBroker())))
	}
}

// Reason is why an offset wins.
type Reason int

// The reasons. Up to BrokerMoving, the master's offset wins.
const (
	// BrokerOwn is the master's by right, or by being further.
	BrokerOwn Reason = iota
	// BrokerMoving is too, but may yet be overwritten by members that are being moved.
	BrokerMoving
	// Lagging is for a running master that is not where the state is. Either somebody moved
	// the group there, or a relayed commit has not reached it. Only time tells, and until
	// then the owner's offset wins.
	Lagging
	// Pending is a change that has yet to be delivered.
	Pending
	// Lost is an offset that the master no longer has, or that counts messages which it lacks.
	Lost
	// Doubt is the lower of two, where a stale replica cannot tell.
	Doubt
)

// Decision is the offset from which a group is to go on.
type Decision struct {
	Offset int64
	Reason Reason
}

// Decide is the one place that rules whose offset wins. An acknowledged offset on verified
// history does; where doubt remains, the lower does.
func (f OffsetFacts) Decide() Decision {
	stored, seen, proved := f.Stored, f.Seen, f.Proved
	if f.NewRun || f.flagged || f.creating {
		proved = min(proved, f.trusted)
	}
	// A replica can bring back an offset that the state never had, from before a truncation.
	if f.Ours || f.NewRun && stored == fsm.NoOffset {
		seen = min(seen, max(proved, f.Vouched, stored))
	}
	vouched := stored < seen && seen <= f.Vouched
	rewindLost := stored < seen && f.unsettled && !vouched
	switch {
	case f.held:
		return Decision{f.Seen, BrokerOwn}
	case f.Stale && stored != fsm.NoOffset:
		return f.decideStale(seen, vouched)
	case f.pending && stored != fsm.NoOffset:
		return Decision{stored, Pending}
	case f.pending:
		return Decision{seen, Pending}
	case f.Seen == stored:
		return Decision{stored, BrokerOwn}
	case f.pops && seen != fsm.NoOffset && seen < stored && !f.moving: // Going back may be all that delivers what was in flight.
		return Decision{seen, BrokerOwn}
	case f.NewRun && (seen < stored || f.flagged && !vouched || rewindLost), f.flagged && (seen < stored || f.Seen == f.flaggedAt && !vouched):
		return Decision{stored, Lost}
	case f.overtaken():
		return Decision{stored, Lost}
	case seen < f.Seen:
		return Decision{seen, Lost}
	case stored == fsm.NoOffset:
		return Decision{seen, BrokerOwn}
	case f.moving && !f.Ours:
		return Decision{seen, BrokerMoving}
	case seen > stored && (!f.Ours || !f.fenced):
		return Decision{seen, BrokerOwn}
	case f.Ours:
		return Decision{stored, Lagging}
	default:
		return Decision{seen, Lagging}
	}
}

// overtaken reports whether a direct group has read on from where a master that lost its rewind left it.
func (f OffsetFacts) overtaken() bool {
	return !f.Ours && f.flagged && f.unsettled && f.Stored < f.flaggedAt && f.flaggedAt < f.Seen
}

// decideStale takes the master's offset, since a change that this replica has missed went
// there too. But a master may have lost a change, or not have had it yet.
func (f OffsetFacts) decideStale(seen int64, vouched bool) Decision {
	switch {
	case seen == fsm.NoOffset:
		return Decision{f.Stored, Doubt}
	case !vouched && (f.NewRun || f.pending || f.flagged || f.Ours && f.fenced):
		return Decision{min(f.Stored, seen), Doubt}
	default:
		return Decision{seen, BrokerOwn}
	}
}
