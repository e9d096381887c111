package doctor

import (
	"slices"
	"strings"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/remoting/body"
)

// claims are what the members say of the queues.
type claims struct {
	members channels.Members
	byQueue map[body.MessageQueue][]Claim
	// incomplete is set if some member does not tell which queues it has.
	incomplete bool
	// broadcasting members each read every queue.
	broadcasting bool
}

func gatherClaims(clients []Client) claims {
	all := claims{byQueue: map[body.MessageQueue][]Claim{}}
	for _, client := range clients {
		own := client.Claims()
		// Some pull consumers answer with an empty table, whatever they have.
		all.incomplete = all.incomplete || !client.GaveOffsets && !client.Detailed() || len(own) == 0 && client.Mode.ConsumeType == body.Pulling
		all.members, all.broadcasting = append(all.members, client.Member), all.broadcasting || client.Mode.MessageModel == body.Broadcasting
		for queue, claim := range own {
			if !claim.Dropped() {
				all.byQueue[queue] = append(all.byQueue[queue], claim)
			}
		}
	}
	return all
}

// queueFacts are the facts about one queue.
type queueFacts struct {
	// Queue is not Current on a standalone cluster, whose end is only the highest offset.
	lag.Queue
	queue      api.Queue
	owners     []Claim
	lockHolder string
}

func (e *Examination) checkQueues(facts Facts) {
	all, measured := gatherClaims(facts.Clients), map[fsm.QueueKey]lag.Queue{}
	for _, q := range facts.Queues {
		measured[q.QueueKey] = q
	}
	subscribed := all.members.Topics()
	topics := sorted.Set(slices.Concat(subscribed, facts.State.TopicsWithOffsets(facts.Group)))
	for _, name := range topics {
		placed := slices.Collect(facts.State.TopicsNamed(name))
		// Go takes up to 30 s to learn of its retry topic, and broadcasting has none.
		wanted := slices.Contains(subscribed, name) && name != fsm.RetryTopic(facts.Group)
		if wanted && !slices.ContainsFunc(placed, fsm.Topic.Readable) {
			e.report(api.FindingUnreadableTopic, "Create the topic or give it read permission, or correct the subscription.",
				"members subscribe to topic %s, which does not exist or cannot be read", name)
		}
		for _, topic := range placed {
			e.checkTopic(facts, topic, wanted && topic.Readable(), all, measured)
		}
	}
	e.checkSettings(facts, topics)
}

func (e *Examination) checkTopic(facts Facts, topic fsm.Topic, wanted bool, all claims, measured map[fsm.QueueKey]lag.Queue) {
	row, pops := fsm.RowKey{Group: facts.Group, Broker: topic.Broker, Topic: topic.Name}, facts.State.PopsAnywhere(facts.Group)
	stopped := facts.State.Disabled(facts.Group) || facts.State.LiteTopic(facts.Group) != ""
	// Clients let go of their queues for a while to take a new position.
	if reset := facts.State.Reset(row); reset.Open && len(reset.Moved) < len(reset.Members) {
		wanted = false
	}
	for id := range topic.Queues() {
		key := fsm.QueueKey{RowKey: row, Queue: id}
		q := queueFacts{
			Queue: measured[key], queue: api.Queue{Broker: key.Broker, Topic: topic.Name, ID: id}, lockHolder: facts.State.LockHolder(key),
			owners: all.byQueue[body.MessageQueue{BrokerName: key.Broker, Topic: topic.Name, QueueID: id}],
		}
		if q.QueueKey != key {
			q.Queue = lag.Queue{QueueKey: key, Offset: facts.State.Offset(key), End: facts.State.QueueEnd(key.Broker, topic.Name, id)}
		}
		if !facts.AmongAll {
			e.queues = append(e.queues, q.report(e.attached, all.broadcasting))
		}
		switch e.checkPlace(q, topic); {
		case id >= topic.ReadQueues, stopped, len(all.members) == 0 && q.lockHolder == "":
		case pops:
			e.checkPOP(q, facts)
		case all.broadcasting:
			e.checkBroadcast(q)
		default:
			// A client that gives only its offsets has none yet for an empty queue.
			unused := q.Current && q.Offset == fsm.NoOffset && q.End <= 0
			if e.checkOwners(q, wanted && !all.incomplete && !unused, all.members, facts); len(q.owners) == 1 {
				e.checkProgress(q, q.owners[0], facts)
			} else if len(q.owners) == 0 && wanted && all.incomplete {
				e.checkProgress(q, Claim{}, facts)
			}
		}
	}
}

func (q queueFacts) report(attached, broadcasting bool) api.QueueReport {
	report := api.QueueReport{Queue: q.queue, Stored: api.Offset(q.Offset), Owners: []api.Owner{}, LockHolder: q.lockHolder}
	if attached {
		report.End = api.Offset(q.End)
	}
	if q.Known() && !broadcasting {
		report.Lag, report.LagSeconds = new(q.Lag()), lag.Seconds(q.Age)
	}
	for _, owner := range q.owners {
		// A real broker tells nobody who has its locks, but the client that it granted one knows. Java 5 marks the others' queues too.
		if report.Owners = append(report.Owners, api.Owner{ClientID: owner.ClientID, Offset: api.Offset(owner.Offset)}); attached && owner.Orderly && owner.Locked {
			report.LockHolder = owner.ClientID
		}
	}
	return report
}

// suspect reports a fault of a queue that may pass by itself.
func (e *Examination) suspect(q queueFacts, kind api.FindingKind, advice, format string, args ...any) *symptom {
	s := e.report(kind, advice, format, args...)
	s.queue, s.looks = q.queue, 2
	return s
}

func (e *Examination) checkOwners(q queueFacts, needsOwner bool, members channels.Members, facts Facts) {
	var owners []string
	for _, owner := range q.owners {
		owners = append(owners, owner.ClientID)
	}
	holderIsGone, looks := q.lockHolder != "" && len(members.Only(q.lockHolder)) == 0, q.rebalanceLooks(facts)
	switch {
	case holderIsGone && len(members) > 0, q.lockHolder != "" && len(owners) > 0 && !slices.Contains(owners, q.lockHolder):
		e.suspect(q, api.FindingForeignLock, "Wait 60 s for the lock to lapse. If it does not, that process is still renewing it: stop it.",
			"locked by %s, which does not consume there as a member of the group", q.lockHolder).looks = looks
	case len(owners) == 0 && needsOwner:
		e.suspect(q, api.FindingNoOwner, "Check that all members subscribe alike and use the same allocation strategy. An orderly consumer also needs the queue's lock, which another process may hold.",
			"no member consumes there").looks = looks
	}
	if len(owners) > 1 {
		e.suspect(q, api.FindingTwoOwners, "Give all members the same allocation strategy and name server address; until then messages are consumed twice.",
			"consumed by %s at once", strings.Join(owners, " and ")).looks = looks
	}
}
