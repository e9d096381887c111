package attach

import (
	"maps"
	"slices"

	"github.com/gantrymq/gantry/admin/drift"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach/lineage"
)

// memory is what one comparison leaves for the next. A new leader does without.
type memory struct {
	offsets map[fsm.RowKey]fsm.Row
	// lagging holds the stored offsets that the broker had not caught up with.
	lagging map[fsm.QueueKey]int64
	activity
}

// verdict is what follows from one poll.
type verdict struct {
	fsm.Observe
	// writeBack lists the topics, groups and queues to restore on the broker.
	writeBack []fsm.RecordKey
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
	// pollAgain is for a relayed commit that may still be on its way.
	pollAgain
)

type comparison struct {
	verdict
	state  *fsm.State
	poll   *poll
	known  fsm.Broker
	before memory
	// differs holds the marked values that are still wrong.
	differs map[fsm.RecordKey]bool
	// lastWords is nil until lastChange has read the history.
	lastWords map[fsm.Subject]lastWord
}

// compare decides whose value wins wherever the state and a master differ.
func compare(state *fsm.State, p *poll, before memory) verdict {
	c := comparison{state: state, poll: p, before: before, differs: map[fsm.RecordKey]bool{}}
	c.known, _ = state.Broker(p.listing.Broker)
	c.Observe = fsm.Observe{Audit: ownAudit(p.master.Address), Broker: c.known.Name, Revision: c.known.Revision, Slaves: p.listing.Slaves}
	c.Audit.Actor = c.known.Name
	c.memory = memory{offsets: p.Offsets, lagging: map[fsm.QueueKey]int64{}}
	found := differences(state, p.listing.Name, p.Tables)
	c.compareOwners(found.Groups)
	if c.known.Held == "" {
		c.compareTables(found)
	}
	c.findStopped()
	c.compareEnds(found.Topics)
	for loss := range state.Losses(c.known.Name) {
		if !c.differs[loss.RecordKey] {
			c.Found = append(c.Found, loss.RecordKey)
		}
	}
	if len(c.Topics) > 0 {
		c.Points.Members = p.relayed
	}
	if state.Level() >= fsm.LineageLevel && (p.Version != c.known.Version || !slices.Equal(p.Static, c.known.Static)) {
		c.Table = &p.TopicTable
	}
	return c.verdict
}

func (c *comparison) compareTables(found fsm.Findings) {
	// Groups come first, then topics: 5.x refuses an offset without either.
	for _, group := range found.Groups {
		key := drift.GroupKey(group)
		_, paused := c.state.Pause(group.Name)
		ours := paused || c.poll.ownership(c.state, group.Name).Owner == fsm.OwnerGantry || group.Before != nil && c.lastChange(key.Subject).binding
		if c.carryOut(key, 0, c.ruleOnConfig(key, group.Before != nil, ours)) {
			c.Groups = append(c.Groups, group)
		}
	}
	var relayedTopics map[string]bool
	if len(found.Topics) > 0 {
		relayedTopics = c.relayedTopics()
	}
	for _, topic := range found.Topics {
		if key := drift.TopicKey(topic); c.carryOut(key, 0, c.ruleOnConfig(key, topic.Before != nil, relayedTopics[topic.Name])) {
			c.Topics = append(c.Topics, topic)
		}
	}
	for _, move := range found.Offsets {
		offset, ruling := c.ruleOnOffset(move)
		if ruling == pollAgain {
			c.memory.lagging[move.QueueKey] = move.Before
		}
		if c.carryOut(move.Record(), move.After, ruling); offset != move.Before {
			move.After = offset
			c.Offsets = append(c.Offsets, move)
		}
	}
}

// carryOut reports whether the master's value is to be adopted.
func (c *comparison) carryOut(key fsm.RecordKey, seen int64, r ruling) bool {
	if r == flag || r == flagAndRestore {
		c.Lost = append(c.Lost, fsm.Loss{RecordKey: key, Seen: seen})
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
		if c.poll.ownership(c.state, row.Group).Owner == fsm.OwnerGantry {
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

func (c *comparison) ruleOnConfig(key fsm.RecordKey, stored, restorable bool) ruling {
	d, _ := c.state.Delivery(key.Subject)
	switch _, flagged := c.state.Loss(key); {
	case c.state.Undelivered(key.Subject):
		return leave
	case d.Delete: // It is unconfirmed, so a master that lacks the record has lost nothing.
		return adopt
	case stored && c.known.Unchecked:
		return lost(restorable)
	case flagged:
		return stillLost(stored && restorable)
	case c.known.Unchecked && c.lastChange(key.Subject).deleted:
		return flag
	default:
		return adopt
	}
}

// lastChange returns the last that the history has of a topic or a group.
func (c *comparison) lastChange(subject fsm.Subject) lastWord {
	if c.lastWords == nil {
		c.lastWords = map[fsm.Subject]lastWord{}
		note := func(subject fsm.Subject, word lastWord) {
			if _, later := c.lastWords[subject]; !later {
				c.lastWords[subject] = word
			}
		}
		for change := range c.state.History() {
			for _, t := range change.Topics {
				note(fsm.TopicSubject(t.Scope, t.Name), lastWord{deleted: change.Kind == fsm.ChangeDeleteTopic})
			}
			for _, g := range change.Groups {
				note(fsm.GroupSubject(g.Scope, g.Name), lastWord{
					deleted: change.Kind == fsm.ChangeDeleteGroup, binding: len(change.Pauses) > 0 || change.Kind == fsm.ChangeResume || change.Kind == fsm.ChangeClone,
				})
			}
		}
	}
	return c.lastWords[subject]
}

// lastWord is what a change says of a record.
type lastWord struct {
	// deleted means that a master which has it all the same may have missed that.
	deleted bool
	// binding is for a pause, its end and a clone's settings, which are written back whoever owns the group.
	binding bool
}

// ruleOnOffset returns the offset that the state is to have, and what to do about the master's.
func (c *comparison) ruleOnOffset(m fsm.Move) (int64, ruling) {
	facts := c.poll.facts(c.state, m.QueueKey, m.After)
	if m.Before == fsm.NoOffset && c.reborn(m.OnBroker()) { // The commit may have been for the deleted one.
		facts.Proved, facts.Vouched = 0, fsm.NoOffset
	}
	unverified := facts.Ours && m.After > m.Before && !lineage.Verified(c.state, m.OnBroker(), c.poll.master)
	switch decision := facts.Decide(); {
	case unverified && facts.NewRun && decision.Reason == Lost: // The mark keeps the doubt until the queue can be checked.
		return m.Before, flag
	case unverified:
		return m.Before, leave
	case m.After == fsm.NoOffset && !facts.unsettled && c.neverAdmitted(m.Group):
		return m.Before, leave
	case decision.Reason == BrokerOwn:
		return decision.Offset, adopt
	case decision.Reason == Lost && (facts.NewRun || !facts.flagged || decision.Offset != m.Before):
		return decision.Offset, lost(facts.Ours || c.unused(m))
	case decision.Reason == Lost:
		return decision.Offset, stillLost(facts.Ours || c.unused(m))
	case decision.Reason != Lagging || facts.moving:
		return m.Before, leave
	}
	r := c.ruleOnLag(m, facts.Ours)
	if r == adopt {
		return m.After, r
	}
	return m.Before, r
}

// reborn reports whether this poll adopts a queue's topic, in place of one that had messages.
func (c *comparison) reborn(queue fsm.Queue) bool {
	return c.state.Orphaned(queue) && slices.ContainsFunc(c.Topics, func(t fsm.ConfigChange[fsm.TopicConfig]) bool { return t.Name == queue.Topic })
}

// neverAdmitted reports whether a 5.x master has had no such group, and so has taken no offset for it.
func (c *comparison) neverAdmitted(group string) bool {
	_, stored := c.state.Group(c.known.Name, group)
	_, onMaster := c.poll.Groups[group]
	return c.poll.runtime.Version5 && !stored && !onMaster && c.poll.ownership(c.state, group).Owner == fsm.OwnerGantry
}

// unused reports whether no consumer has acted on a delivered change, so that to deliver it
// again rewinds none twice.
func (c *comparison) unused(m fsm.Move) bool {
	d, _ := c.state.Delivery(m.Subject())
	sent, wasSent := d.Queue(m.Queue)
	return wasSent && d.Stage == fsm.Delivered && !d.Online && !c.poll.ownership(c.state, m.Group).Bypassed() &&
		m.Before == sent.Sent && (m.After < m.Before || m.After <= sent.From && c.poll.watched(d))
}

// ruleOnLag tells, from one poll to the next, a move on the broker from a commit on its way.
func (c *comparison) ruleOnLag(m fsm.Move, ours bool) ruling {
	online := len(c.poll.relayed[m.Group]) > 0
	_, hasTopic := c.poll.Topics[m.Topic]
	wentDown := m.After < c.before.offsets[m.RowKey].At(m.Queue)
	waitedFor, waited := c.before.lagging[m.QueueKey]
	switch {
	case !online && (!ours || wentDown || !hasTopic):
		return adopt
	case !hasTopic: // Its consumers must be sent to the start if it comes back.
		return leave
	case !waited || waitedFor != m.Before:
		return pollAgain
	case ours:
		return restore
	default:
		return adopt
	}
}

func (c *comparison) compareEnds(topics []fsm.ConfigChange[fsm.TopicConfig]) {
	name := c.known.Name
	for _, address := range slices.Sorted(maps.Keys(c.poll.ends)) {
		for _, topic := range slices.Sorted(maps.Keys(c.poll.ends[address])) {
			now := fsm.QueueEnds{Address: address, Topic: topic, Ends: c.poll.ends[address][topic]}
			if address == c.known.Master.Address {
				now.StoreMillis = c.newAnchors(topic)
			}
			if now.StoreMillis != nil || !slices.Equal(now.Ends, c.state.ReplicaEnds(name, address, topic)) {
				c.Ends = append(c.Ends, now)
			}
		}
		for _, topic := range topics {
			if topic.After == nil && c.state.ReplicaEnds(name, address, topic.Name) != nil {
				c.Ends = append(c.Ends, fsm.QueueEnds{Address: address, Topic: topic.Name})
			}
		}
	}
}

// newAnchors returns the times of a topic's last messages, or nil if the state needs none of them.
func (c *comparison) newAnchors(topic string) (storeMillis []int64) {
	_, stored := c.state.Topic(c.known.Name, topic)
	// One that is about to be deleted needs an anchor too, by which its messages are known if they return.
	d, _ := c.state.Delivery(fsm.TopicSubject(c.known.Name, topic))
	unwanted := !stored && !d.Delete && (c.known.Held != "" || c.differs[fsm.TopicSubject(c.known.Name, topic).Config()])
	if c.state.Level() < fsm.LineageLevel || unwanted {
		return nil
	}
	needed := false
	for id, r := range c.poll.ranges[topic] {
		l := c.state.Lineage(fsm.Queue{Broker: c.known.Name, Topic: topic, ID: int32(id)})
		needed = needed || !stored && !d.Delete && r.Max > 0 || r.Max > l.Newest().Offset && l.Unverified == fsm.Master{}
		storeMillis = append(storeMillis, max(0, r.UpdatedMillis))
	}
	if !needed {
		return nil
	}
	return storeMillis
}

func (c *comparison) compareOwners(groups []fsm.ConfigChange[fsm.GroupConfig]) {
	for _, group := range slices.Sorted(maps.Keys(c.poll.owners)) {
		if a := c.poll.owners[group]; a != c.state.Ownership(a.Broker, group) {
			c.Owners = append(c.Owners, a)
		}
	}
	for _, group := range groups {
		none := fsm.Ownership{Group: group.Name, Broker: c.known.Name}
		if _, flagged := c.state.Loss(drift.GroupKey(group)); group.After == nil && !flagged && !c.known.Unchecked && c.state.Ownership(none.Broker, none.Group) != none {
			c.Owners = append(c.Owners, none)
		}
	}
}
