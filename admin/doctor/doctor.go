// Package doctor works out what is wrong with a consumer group, from facts that
// its caller has gathered.
package doctor

import (
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
)

// LookInterval outlasts the 5 s between a client's commits.
const LookInterval = 6 * time.Second

// looksPastRebalance span more than the 20 s after which a client rebalances again.
const looksPastRebalance = 5

// Facts are a group at one moment.
type Facts struct {
	Group              string
	State              *fsm.State
	Clients            []Client
	UnreachableNodes   []string
	UnreachableBrokers []string
	UnreachableProxies []string
	Now                time.Time
	// Queues and Past are blank on a standalone cluster.
	Queues       []lag.Queue
	Past         lag.Past
	BlockedAfter time.Duration
	// AmongAll means that nobody asked about this group by name. It may then be idle, and its queues are not listed.
	AmongAll bool
}

// symptom is a fault that concerns one subject, such as a queue. Those with the
// same finding are reported together.
type symptom struct {
	finding api.Finding
	sign
	// looks is in how many in a row it must show, and seen in how many it has.
	looks, seen int
}

// sign is by what a symptom is known at the next look.
type sign struct {
	what     string
	queue    api.Queue // blank if the fault is not about a queue
	evidence [2]int64
}

// Examination is the result of one look at a group, or of several.
type Examination struct {
	group    string
	attached bool
	looks    int
	symptoms []symptom
	queues   []api.QueueReport
}

// Examine looks at the facts.
func Examine(facts Facts) Examination {
	e := Examination{group: facts.Group, queues: []api.QueueReport{}}
	e.attached = len(slices.Collect(facts.State.Brokers())) > 0
	e.checkGroup(facts)
	e.checkSubscriptions(facts.Clients)
	for _, client := range facts.Clients {
		e.checkClient(client, facts.State.PopsAnywhere(facts.Group))
	}
	e.checkBrokers(facts)
	e.checkQueues(facts)
	e.checkDeadLetters(facts)
	return e
}

func (e *Examination) report(kind api.FindingKind, advice, format string, args ...any) *symptom {
	finding := api.Finding{Kind: kind, Message: fmt.Sprintf(format, args...), Advice: advice}
	e.symptoms = append(e.symptoms, symptom{finding: finding, sign: sign{what: finding.Message}, looks: 1})
	return &e.symptoms[len(e.symptoms)-1]
}

// After returns a look together with those before it, which are blank for the first.
func (e Examination) After(earlier Examination) Examination {
	seen := map[sign]int{}
	for _, s := range earlier.symptoms {
		seen[s.sign] = s.seen
	}
	e.looks, e.symptoms = earlier.looks+1, slices.Clone(e.symptoms)
	for i, s := range e.symptoms {
		e.symptoms[i].seen = seen[s.sign] + 1
	}
	return e
}

// undecided reports whether every look has shown a symptom, and it might still pass by itself.
func (e Examination) undecided(s symptom) bool { return s.seen == e.looks && s.seen < s.looks }

// NeedsAnotherLook reports whether some symptom is undecided.
func (e Examination) NeedsAnotherLook() bool { return slices.ContainsFunc(e.symptoms, e.undecided) }

// Diagnosis returns the findings, without the faults that have not lasted.
func (e Examination) Diagnosis() api.Diagnosis {
	type subject struct {
		finding       api.Finding
		broker, topic string
	}
	var order []subject
	queues := map[subject][]int32{}
	for _, s := range e.symptoms {
		if e.undecided(s) {
			s.finding = api.Finding{
				Kind: api.FindingCannotTell, Message: "cannot tell whether this is only a rebalance: " + s.finding.Message,
				Advice: "Run `gantryctl group doctor " + e.group + "`, which waits one out.",
			}
		} else if s.seen < s.looks {
			continue
		}
		key := subject{s.finding, s.queue.Broker, s.queue.Topic}
		if queues[key] == nil {
			order = append(order, key)
		}
		queues[key] = append(queues[key], s.queue.ID)
	}
	diagnosis := api.Diagnosis{Group: e.group, Findings: []api.Finding{}, Queues: e.queues}
	for _, key := range order {
		finding := key.finding
		if key.topic != "" {
			where := key.topic
			if e.attached {
				where += " on " + key.broker
			}
			finding.Message = fmt.Sprintf("%s of %s: %s", nameQueues(queues[key]), where, finding.Message)
		}
		diagnosis.Findings = append(diagnosis.Findings, finding)
	}
	return diagnosis
}

// nameQueues writes sorted ids as "queues 0-3, 7".
func nameQueues(ids []int32) string {
	if len(ids) == 1 {
		return fmt.Sprint("queue ", ids[0])
	}
	text := "queues "
	for i, id := range ids {
		follows, precedes := i > 0 && ids[i-1] == id-1, i+1 < len(ids) && ids[i+1] == id+1
		switch {
		case follows && precedes:
		case follows:
			text += fmt.Sprint("-", id)
		case i > 0:
			text += fmt.Sprint(", ", id)
		default:
			text += fmt.Sprint(id)
		}
	}
	return text
}
