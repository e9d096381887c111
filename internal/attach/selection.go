package attach

import (
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/fsm"
)

// A poll always reads a broker's three tables. Queues take a request for each topic, and members one
// for each group, so of a large broker it reads those that matter now, and sweeps the rest.

const (
	// fewRecords are all read in every poll.
	fewRecords = 200
	// sweepPace is the time between two records of a sweep, until one would take longer than maxSweep.
	sweepPace = 15 * time.Millisecond
	// maxSweep and maxRest add up to a minute.
	maxSweep = time.Minute - maxRest
)

// demand is what the callers of one round have asked for.
type demand struct {
	all, deadLetters bool
	groups, topics   map[string]bool
}

func (d *demand) add(focus *admin.Focus) {
	if d.groups == nil {
		d.groups, d.topics = map[string]bool{}, map[string]bool{}
	}
	if d.all = d.all || focus == nil; d.all {
		return
	}
	d.deadLetters = d.deadLetters || focus.DeadLetters
	for _, group := range focus.Groups {
		d.groups[group] = true
	}
	for _, topic := range focus.Topics {
		d.topics[topic] = true
	}
}

// ownsTopic reports whether a topic holds retries or dead letters that were asked for.
func (d *demand) ownsTopic(topic string) bool {
	if group, dead := fsm.DeadLetterGroup(topic); dead {
		return d.deadLetters || d.groups[group]
	}
	for group := range d.groups {
		if fsm.IsRetryOf(group, topic) {
			return true
		}
	}
	return false
}

// sweep is the time from one successful poll to the next.
type sweep struct{ from, to time.Time }

// reaches reports whether it is a record's turn. Each has its own moment in every period, which spreads them evenly.
func (s sweep) reaches(name string, among int) bool {
	if among <= fewRecords {
		return true
	}
	period := int64(min(time.Duration(among)*sweepPace, maxSweep))
	moment := int64(crc32.ChecksumIEEE([]byte(name))) * int64(time.Millisecond) % period
	return (s.from.UnixNano()-moment)/period != (s.to.UnixNano()-moment)/period
}

// pressingTopics returns those whose queues must be read now: they were asked for, are being
// consumed, or are about to be changed or checked.
func pressingTopics(state *fsm.State, p *poll, lastOffsets map[fsm.RowKey]fsm.Row) map[string]bool {
	topics := map[string]bool{}
	maps.Copy(topics, p.demand.topics)
	for key, row := range p.Offsets {
		if p.demand.groups[key.Group] || !slices.Equal(row.Offsets, lastOffsets[key].Offsets) {
			topics[key.Topic] = true
		}
	}
	for row := range state.RowsOn(p.listing.Broker) {
		if !slices.Equal(row.Offsets, p.Offsets[row.RowKey].Offsets) {
			topics[row.Topic] = true
		}
	}
	for name := range p.Topics {
		if fsm.IsGroupsOwn(name) && p.demand.ownsTopic(name) {
			topics[name] = true
		}
	}
	for d := range state.Deliveries(p.listing.Broker) {
		topics[d.Topic] = true
	}
	for l := range state.Lineages(p.listing.Broker) {
		if l.Unverified != (fsm.Master{}) || l.Got != (fsm.Anchor{}) {
			topics[l.Topic] = true
		}
	}
	return topics
}
