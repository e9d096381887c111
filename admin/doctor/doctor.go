// Package doctor works out what is wrong with a consumer group, from facts that
// its caller has gathered.
package doctor

import (
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/body"
)

// Facts are a group at one moment.
type Facts struct {
	Group              string
	State              *fsm.State
	Clients            []Client
	UnreachableNodes   []string
	UnreachableBrokers []string
	Now                time.Time
}

// Client is a member with what it said.
type Client struct {
	channels.Member
	Connections []Connection
	// Offsets is its answer to GET_CONSUMER_STATUS_FROM_CLIENT, if it GaveOffsets.
	Offsets     []api.QueueOffset
	GaveOffsets bool
}

// Connection is one channel with its answer to GET_CONSUMER_RUNNING_INFO.
type Connection struct {
	*channels.Channel
	Info *body.RunningInfo // nil if there was no usable answer
	// Missed says why there was no answer at all.
	Missed string
}

// symptom is a fault that concerns one subject, such as a queue. Those with the
// same finding are reported together.
type symptom struct {
	finding api.Finding
	queue   api.Queue // blank if the fault is not about a queue
	// passing is set if the fault counts only when a second look finds it too, with
	// the same evidence.
	passing  bool
	evidence [2]int64
}

// Examination is the result of one look at a group.
type Examination struct {
	group    string
	attached bool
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
		e.checkClient(client)
	}
	e.checkQueues(facts)
	return e
}

func (e *Examination) report(kind api.FindingKind, advice, format string, args ...any) *symptom {
	e.symptoms = append(e.symptoms, symptom{finding: api.Finding{Kind: kind, Message: fmt.Sprintf(format, args...), Advice: advice}})
	return &e.symptoms[len(e.symptoms)-1]
}

// NeedsSecondLook reports whether some fault might pass by itself.
func (e Examination) NeedsSecondLook() bool {
	return slices.ContainsFunc(e.symptoms, func(s symptom) bool { return s.passing })
}

// Diagnosis returns the findings, without the passing faults that an earlier look
// did not find.
func (e Examination) Diagnosis(earlier Examination) api.Diagnosis {
	confirmed := map[symptom]bool{}
	for _, s := range earlier.symptoms {
		confirmed[s] = true
	}
	type subject struct {
		finding       api.Finding
		broker, topic string
	}
	var order []subject
	queues := map[subject][]int32{}
	for _, s := range e.symptoms {
		if s.passing && !confirmed[s] {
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
