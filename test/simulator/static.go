package simulator

import (
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

const updateStaticTopic remoting.Code = 513

// mapping is a static topic on one broker name. The simulator serves only the last item of
// each queue, and only under the queue's own id.
type mapping struct {
	mappingHead
	Queues map[int32][]mappingItem `json:"hostedQueues"`
}

type mappingHead struct {
	Topic       string `json:"topic"`
	Scope       string `json:"scope"`
	TotalQueues int32  `json:"totalQueues"`
	Broker      string `json:"bname"`
	Epoch       int64  `json:"epoch"`
	Dirty       bool   `json:"dirty"`
	// PhysicalIDs is filled only in a route.
	PhysicalIDs map[int32]int32 `json:"currIdMap"`
}

type mappingItem struct {
	Generation  int32  `json:"gen"`
	Queue       int32  `json:"queueId"`
	Broker      string `json:"bname"`
	LogicOffset int64  `json:"logicOffset"`
	StartOffset int64  `json:"startOffset"`
	EndOffset   int64  `json:"endOffset"`
	StartMillis int64  `json:"timeOfStart"`
	EndMillis   int64  `json:"timeOfEnd"`
}

// MapStaticTopic creates a static topic of 5.5 whose queues have moved here: a logical offset
// is base more than the physical one. The replica's own methods deal in physical offsets.
func (r *Replica) MapStaticTopic(topic string, queues int32, base int64) {
	defer r.cluster.lock()()
	m := mapping{mappingHead{Topic: topic, Scope: "__global__", TotalQueues: queues, Broker: r.cfg.Name, Epoch: 1}, map[int32][]mappingItem{}}
	for id := range queues {
		m.Queues[id] = []mappingItem{{Queue: id, Broker: r.cfg.Name, LogicOffset: base, EndOffset: -1, StartMillis: -1, EndMillis: -1}}
	}
	r.topics.mappings[topic] = m
	r.putTopic(fsm.NewTopicConfig(topic, queues))
}

func (r *Replica) updateStaticTopic(x *exchange) *remoting.Command {
	var m mapping
	if err := fastjson.Unmarshal(x.Body, &m); err != nil {
		return refusal(remoting.SystemError, "%v", err)
	}
	reply := r.updateTopic(x)
	if reply.Code == remoting.Success {
		r.topics.mappings[x.Topic()] = m
		r.putTopic(r.topics.configs[x.Topic()])
	}
	return reply
}

// mapped reports whether a request's offsets are logical.
func (r *Replica) mapped(x *exchange) bool {
	_, static := r.topics.mappings[x.Topic()]
	return static && x.Fields.Get("lo") != "false"
}

// logicalBase returns how far a request's offsets lie above the store's.
func (r *Replica) logicalBase(x *exchange) (int64, *remoting.Command) {
	if !r.mapped(x) {
		return 0, nil
	}
	items := r.topics.mappings[x.Topic()].Queues[x.queue().id]
	if len(items) == 0 {
		return 0, refusal(notLeaderForQueue, "%s-%d does not exit in request process of current broker %s", x.Topic(), x.queue().id, r.cfg.Name)
	}
	last := items[len(items)-1]
	return last.LogicOffset - last.StartOffset, nil
}

func (m mapping) inRoute() mappingHead {
	head := m.mappingHead
	head.PhysicalIDs = map[int32]int32{}
	for id := range m.Queues {
		head.PhysicalIDs[id] = id
	}
	return head
}
