package doctor

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/body"
)

// stallAfter is well over the 30 s that a pull may wait, and over the likely
// difference between a client's clock and this node's.
const stallAfter = 2 * time.Minute

// claim is a client's word that it consumes a queue.
type claim struct {
	client string
	body.QueueInfo
}

// claims are what the members say of the queues.
type claims struct {
	byQueue map[body.MessageQueue][]claim
	// incomplete is set if some member does not tell which queues it has.
	incomplete bool
	// shared is set for a broadcasting or POP group, whose members each read every queue.
	shared bool
}

func gatherClaims(clients []Client) claims {
	all := claims{byQueue: map[body.MessageQueue][]claim{}}
	for _, client := range clients {
		queues, told := map[body.MessageQueue]body.QueueInfo{}, client.GaveOffsets
		for _, connection := range client.Connections {
			if connection.Info != nil {
				maps.Copy(queues, connection.Info.Queues)
				told = true
			}
		}
		if len(queues) == 0 {
			for _, o := range client.Offsets {
				queues[body.MessageQueue{BrokerName: o.Broker, Topic: o.Topic, QueueID: o.ID}] = body.QueueInfo{Offset: o.Offset}
			}
		}
		// Some pull consumers answer with an empty table, whatever they have.
		all.incomplete = all.incomplete || !told || len(queues) == 0 && client.Mode.ConsumeType == "CONSUME_ACTIVELY"
		all.shared = all.shared || client.Mode.MessageModel == body.Broadcasting
		for queue, info := range queues {
			all.byQueue[queue] = append(all.byQueue[queue], claim{client: client.ClientID, QueueInfo: info})
		}
	}
	return all
}

// queueFacts are the facts about one queue.
type queueFacts struct {
	queue       api.Queue
	stored, end int64
	owners      []claim
	lockHolder  string
}

func (e *Examination) checkQueues(facts Facts) {
	var members channels.Members
	for _, client := range facts.Clients {
		members = append(members, client.Member)
	}
	subscribed, all := members.Topics(), gatherClaims(facts.Clients)
	all.shared = all.shared || facts.pops()
	topics := slices.Clone(subscribed)
	for _, row := range facts.State.Rows(facts.Group) {
		topics = append(topics, row.Topic)
	}
	slices.Sort(topics)
	for _, name := range slices.Compact(topics) {
		placed := slices.Collect(facts.State.TopicsNamed(name))
		// Go takes up to 30 s to learn of its retry topic, and broadcasting has none.
		wanted := slices.Contains(subscribed, name) && name != fsm.RetryTopic(facts.Group)
		if wanted && !slices.ContainsFunc(placed, fsm.Topic.Readable) {
			e.report(api.FindingUnreadableTopic, "Create the topic or give it read permission, or correct the subscription.",
				"members subscribe to topic %s, which does not exist or cannot be read", name)
		}
		for _, topic := range placed {
			e.checkTopic(facts, topic, wanted && topic.Readable(), all, members)
		}
	}
}

func (e *Examination) checkTopic(facts Facts, topic fsm.Topic, wanted bool, all claims, members channels.Members) {
	row := fsm.RowKey{Group: facts.Group, Broker: topic.Broker, Topic: topic.Name}
	// Clients let go of their queues for a while to take a new position.
	if reset := facts.State.Reset(row); reset.Open && len(reset.Moved) < len(reset.Members) {
		wanted = false
	}
	for id := range topic.ReadQueues {
		key := fsm.QueueKey{RowKey: row, Queue: id}
		q := queueFacts{
			queue: api.Queue{Broker: key.Broker, Topic: topic.Name, ID: id}, lockHolder: facts.State.LockHolder(key),
			stored: facts.State.Offset(key), end: facts.State.QueueEnd(key.Broker, topic.Name, id),
			owners: all.byQueue[body.MessageQueue{BrokerName: key.Broker, Topic: topic.Name, QueueID: id}],
		}
		e.queues = append(e.queues, q.report())
		if !all.shared {
			e.checkOwners(q, wanted && !all.incomplete, members)
			e.checkProgress(q, facts.Now)
		}
	}
}

func (q queueFacts) report() api.QueueReport {
	report := api.QueueReport{Queue: q.queue, Stored: api.Offset(q.stored), Owners: []api.Owner{}, LockHolder: q.lockHolder}
	for _, owner := range q.owners {
		report.Owners = append(report.Owners, api.Owner{ClientID: owner.client, Offset: api.Offset(owner.Offset)})
	}
	return report
}

// suspect reports a fault of a queue that may pass by itself.
func (e *Examination) suspect(q queueFacts, kind api.FindingKind, advice, format string, args ...any) *symptom {
	s := e.report(kind, advice, format, args...)
	s.queue, s.passing = q.queue, true
	return s
}

func (e *Examination) checkOwners(q queueFacts, needsOwner bool, members channels.Members) {
	var owners []string
	for _, owner := range q.owners {
		owners = append(owners, owner.client)
	}
	holderIsGone := q.lockHolder != "" && len(members.Only(q.lockHolder)) == 0
	switch {
	case holderIsGone && len(members) > 0, q.lockHolder != "" && len(owners) > 0 && !slices.Contains(owners, q.lockHolder):
		e.suspect(q, api.FindingForeignLock, "Wait 60 s for the lock to lapse. If it does not, that process is still renewing it: stop it.",
			"locked by %s, which does not consume there as a member of the group", q.lockHolder)
	case len(owners) == 0 && needsOwner:
		e.suspect(q, api.FindingNoOwner, "Check that all members subscribe alike and use the same allocation strategy.",
			"no member consumes there")
	}
	if len(owners) > 1 {
		e.suspect(q, api.FindingTwoOwners, "Give all members the same allocation strategy and name server address; until then messages are consumed twice.",
			"consumed by %s at once", strings.Join(owners, " and "))
	}
}

func (e *Examination) checkProgress(q queueFacts, now time.Time) {
	if len(q.owners) != 1 {
		return
	}
	owner := q.owners[0]
	longAgo := func(unixMillis int64) bool { return unixMillis > 0 && now.Sub(time.UnixMilli(unixMillis)) > stallAfter }
	var s *symptom
	switch {
	case owner.Offset >= 0 && owner.Offset != q.stored:
		s = e.suspect(q, api.FindingNotStored, "If the group was just reset, the client has yet to move: see `gantryctl history`. Otherwise its commits are not arriving: check its log.",
			"the offset of client %s differs from the stored one, and neither is moving", owner.client)
	case owner.Buffered > 0 && longAgo(owner.LastConsumeMillis):
		s = e.suspect(q, api.FindingStalled, "Its listener is stuck on a message: take a stack dump with `mqadmin consumerStatus -s`, or skip it with `gantryctl offset reset --shift 1`.",
			"client %s has fetched messages, and consumed none for over %s", owner.client, stallAfter)
	case longAgo(owner.LastPullMillis):
		s = e.suspect(q, api.FindingStalled, "The client is paused or its buffer is full: resume it, or restart it.",
			"client %s has not pulled for over %s", owner.client, stallAfter)
	// A client that is pulling is only waiting for messages, wherever the end may be.
	case owner.LastPullMillis == 0 && q.stored != fsm.NoOffset && q.stored < q.end:
		s = e.suspect(q, api.FindingStalled, "Check that the application is polling and committing.",
			"client %s is behind the end and is not moving", owner.client)
	default:
		return
	}
	s.evidence = [2]int64{owner.Offset, q.stored}
}
