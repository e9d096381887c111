package attach

import (
	"maps"
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
)

// moveTime outlasts the 10 s for which consumers that were told to move go on committing
// their old offsets.
const moveTime = 15 * time.Second

// memory is what one comparison leaves for the next. A new leader does without.
type memory struct {
	offsets map[fsm.RowKey]fsm.Row
	// lagging holds the stored offsets that the broker had not caught up with.
	lagging map[fsm.QueueKey]int64
}

// verdict is what follows from one look.
type verdict struct {
	fsm.Observe
	// writeBack lists the topics, groups and queues to restore on the broker.
	writeBack []fsm.QueueKey
	memory    memory
}

// ruling is what to do about one value in which the master differs from the state.
type ruling int

const (
	leave ruling = iota
	adopt
	// flag keeps the state's value, and marks the master's as a loss.
	flag
	// restore writes the state's value to the master, flagAndRestore also marks it.
	restore
	flagAndRestore
	// lookAgain is for a relayed commit that may still be on its way.
	lookAgain
)

type comparison struct {
	verdict
	state  *fsm.State
	look   *look
	known  fsm.Broker
	before memory
	// differs holds the marked values that are still wrong.
	differs map[fsm.QueueKey]bool
}

// compare decides whose value wins wherever the state and a master differ.
func compare(state *fsm.State, l *look, before memory) verdict {
	c := comparison{state: state, look: l, before: before, differs: map[fsm.QueueKey]bool{}}
	c.known, _ = state.Broker(l.listing.Broker)
	c.Observe = fsm.Observe{Audit: ownAudit(l.master.Address), Broker: c.known.Name, Revision: c.known.Revision, Slaves: l.listing.Slaves}
	c.Audit.Actor = c.known.Name
	c.memory = memory{offsets: l.Offsets, lagging: map[fsm.QueueKey]int64{}}
	found := differences(state, l.listing.Name, l.Tables)
	c.compareEnds(found.Topics)
	c.compareAuthors(found.Groups)
	if c.known.Held == "" {
		c.compareTables(found)
	}
	for loss := range state.Losses(c.known.Name) {
		if !c.differs[loss.QueueKey] {
			c.Found = append(c.Found, loss.QueueKey)
		}
	}
	if len(c.Topics)+len(c.Cuts.Topics) > 0 {
		c.Cuts.Members = l.relayed
	}
	return c.verdict
}

func (c *comparison) compareTables(found fsm.Findings) {
	// Groups come first, then topics: 5.x refuses an offset without either.
	for _, group := range found.Groups {
		ours := c.look.authorship(c.state, group.Name).Author == fsm.AuthorGantry
		if key := groupKey(group); c.carryOut(key, 0, c.ruleOnConfig(key, group.Before != nil, ours)) {
			c.Groups = append(c.Groups, group)
		}
	}
	var relayedTopics map[string]bool
	if len(found.Topics) > 0 {
		relayedTopics = c.relayedTopics()
	}
	for _, topic := range found.Topics {
		if key := topicKey(topic); c.carryOut(key, 0, c.ruleOnConfig(key, topic.Before != nil, relayedTopics[topic.Name])) {
			c.Topics = append(c.Topics, topic)
		}
	}
	for _, move := range found.Offsets {
		ruling := c.ruleOnOffset(move)
		if ruling == lookAgain {
			c.memory.lagging[move.QueueKey] = move.Before
		}
		if c.carryOut(move.QueueKey, move.After, ruling) {
			c.Offsets = append(c.Offsets, move)
		}
	}
}

// carryOut reports whether the master's value is to be adopted.
func (c *comparison) carryOut(key fsm.QueueKey, seen int64, r ruling) bool {
	if r == flag || r == flagAndRestore {
		c.Lost = append(c.Lost, fsm.Loss{QueueKey: key, Seen: seen})
	}
	if r == restore || r == flagAndRestore {
		c.writeBack = append(c.writeBack, key)
	}
	if r != adopt {
		c.differs[key] = true
	}
	return r == adopt
}

// relayedTopics are those on which Gantry's own groups have offsets.
func (c *comparison) relayedTopics() map[string]bool {
	topics := map[string]bool{}
	for row := range c.state.RowsOn(c.known.Name) {
		if c.look.authorship(c.state, row.Group).Author == fsm.AuthorGantry {
			topics[row.Topic] = true
		}
	}
	return topics
}

func lost(restorable bool) ruling {
	if restorable {
		return flagAndRestore
	}
	return flag
}

func stillLost(restorable bool) ruling {
	if restorable {
		return restore
	}
	return leave
}

func (c *comparison) ruleOnConfig(key fsm.QueueKey, stored, restorable bool) ruling {
	switch _, flagged := c.state.Loss(key); {
	case c.state.Undelivered(key.RowKey):
		return leave
	case stored && c.known.Unchecked:
		return lost(restorable)
	case stored && flagged:
		return stillLost(restorable)
	default:
		return adopt
	}
}

func (c *comparison) ruleOnOffset(m fsm.Move) ruling {
	stored, seen := m.Before, m.After
	a := c.look.authorship(c.state, m.Group)
	ours := a.Author == fsm.AuthorGantry
	loss, flagged := c.state.Loss(m.QueueKey)
	d, _ := c.state.Delivery(m.RowKey)
	sent, wasSent := d.Queue(m.Queue)
	wasSent = wasSent && d.Stage == fsm.Delivered
	// No consumer has acted on such a change, so to deliver it again rewinds none twice.
	unused := wasSent && !d.Online && a.Direct == 0 && stored == sent.Sent && (seen < stored || seen == sent.From && c.look.watched(d))
	// Beyond where it was rewound from, a group has got by consuming.
	rewindLost := wasSent && stored < seen && seen <= sent.From
	switch {
	case c.state.Undelivered(m.RowKey):
		return leave
	case stored == fsm.NoOffset:
		return adopt
	case c.known.Unchecked && (seen < stored || flagged || rewindLost):
		return lost(ours || unused)
	case flagged && (seen < stored || seen == loss.Seen):
		return stillLost(ours || unused)
	case wasSent && d.Online && c.look.at.Sub(time.UnixMilli(d.StageMillis)) < moveTime:
		return leave
	case seen > stored && (!ours || !Fenced(c.state, m.RowKey)):
		return adopt
	default:
		return c.ruleOnLag(m, ours)
	}
}

// Fenced reports whether relayed members are being moved, so that a higher offset on the
// broker may be a stale one.
func Fenced(state *fsm.State, row fsm.RowKey) bool {
	reset := state.Reset(row)
	return reset.Open && len(reset.Members) > 0
}

// ruleOnLag is for a running broker that is not where the state is. Either somebody moved
// the group there, or a relayed commit has not reached it.
func (c *comparison) ruleOnLag(m fsm.Move, ours bool) ruling {
	online := len(c.look.relayed[m.Group]) > 0
	_, hasTopic := c.look.Topics[m.Topic]
	wentDown := m.After < c.before.offsets[m.RowKey].At(m.Queue)
	waitedFor, waited := c.before.lagging[m.QueueKey]
	switch {
	case !online && (!ours || wentDown || !hasTopic):
		return adopt
	case !hasTopic: // Its consumers must be sent to the start if it comes back.
		return leave
	case !waited || waitedFor != m.Before:
		return lookAgain
	case ours:
		return restore
	default:
		return adopt
	}
}

// compareEnds also finds the topics that were recreated between two looks: only then does
// a running master's queue get shorter.
func (c *comparison) compareEnds(topics []fsm.ConfigChange[fsm.TopicConfig]) {
	name := c.known.Name
	for _, address := range slices.Sorted(maps.Keys(c.look.ends)) {
		for _, topic := range slices.Sorted(maps.Keys(c.look.ends[address])) {
			now, before := c.look.ends[address][topic], c.state.ReplicaEnds(name, address, topic)
			if !slices.Equal(now, before) {
				c.Ends = append(c.Ends, fsm.QueueEnds{Address: address, Topic: topic, Ends: now})
			}
			if address == c.known.Master.Address && (c.look.recreated[topic] || !c.known.Unchecked && shorter(now, before)) {
				c.Cuts.Topics, c.Cuts.Cause = append(c.Cuts.Topics, fsm.Cut{Topic: topic, Shorter: true}), "a topic was recreated on "+name
			}
		}
		for _, topic := range topics {
			if topic.After == nil && c.state.ReplicaEnds(name, address, topic.Name) != nil {
				c.Ends = append(c.Ends, fsm.QueueEnds{Address: address, Topic: topic.Name})
			}
		}
	}
}

func shorter(now, before []int64) bool {
	for i := range min(len(now), len(before)) {
		if now[i] < before[i] {
			return true
		}
	}
	return false
}

func (c *comparison) compareAuthors(groups []fsm.ConfigChange[fsm.GroupConfig]) {
	for _, group := range slices.Sorted(maps.Keys(c.look.authors)) {
		if a := c.look.authors[group]; a != c.state.Authorship(a.Broker, group) {
			c.Authors = append(c.Authors, a)
		}
	}
	for _, group := range groups {
		none := fsm.Authorship{Group: group.Name, Broker: c.known.Name}
		if _, flagged := c.state.Loss(groupKey(group)); group.After == nil && !flagged && !c.known.Unchecked && c.state.Authorship(none.Broker, none.Group) != none {
			c.Authors = append(c.Authors, none)
		}
	}
}
