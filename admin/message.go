package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/words"
	"github.com/gantrymq/gantry/remoting/record"
)

// ShowMessage reads one from its broker, which may be blank if only one has the topic.
func (s *Service) ShowMessage(ctx context.Context, at api.QueueOffset) (api.Message, error) {
	state, err := s.node.View(ctx)
	if err != nil {
		return api.Message{}, err
	}
	queue, store, err := s.openQueue(ctx, state, at.Queue)
	if err != nil {
		return api.Message{}, err
	}
	m, err := readMessage(ctx, store, queue, at.Offset)
	if err != nil {
		return api.Message{}, err
	}
	shown := api.Message{
		Envelope: envelopeOf(queue, m), OffsetID: m.OffsetID(), BornHost: m.BornHost.String(), StoreHost: m.StoreHost.String(),
		Properties: maps.Collect(m.Properties()), Compression: string(m.Compression()),
	}
	if shown.Body, err = m.Unpacked(api.MaxBodyBytes); err != nil {
		shown.Body, shown.BodyProblem = m.Body, err.Error()
	}
	return shown, nil
}

// openQueue checks that consumers could read a queue, and connects to its master.
func (s *Service) openQueue(ctx context.Context, state *fsm.State, q api.Queue) (fsm.Queue, Store, error) {
	brokers, err := s.selectBrokers(state, q.Broker)
	if err := cmp.Or(s.brokers.CheckStores(), fsm.CheckExistingTopic("topic", q.Topic), fsm.CheckQueueID("queue", int64(q.ID)), err); err != nil {
		return fsm.Queue{}, nil, err
	}
	brokers = slices.DeleteFunc(brokers, func(broker string) bool {
		_, exists := state.Topic(broker, q.Topic)
		return !exists
	})
	switch {
	case len(brokers) == 0 && q.Broker != "":
		return fsm.Queue{}, nil, NotFound(fmt.Sprintf("topic %s does not exist on broker %s", q.Topic, q.Broker))
	case len(brokers) == 0:
		return fsm.Queue{}, nil, fsm.NoTopic(q.Topic)
	case len(brokers) > 1:
		return fsm.Queue{}, nil, fsm.Invalid("broker", "is missing; topic %s is on %s", q.Topic, words.Abridge(brokers))
	}
	queue := fsm.Queue{Broker: brokers[0], Topic: q.Topic, ID: q.ID}
	switch topic, _ := state.Topic(queue.Broker, q.Topic); {
	case q.ID >= topic.ReadQueues:
		return queue, nil, NotFound(fmt.Sprintf("queue %d cannot be read: topic %s has %d read queues on broker %s", q.ID, q.Topic, topic.ReadQueues, queue.Broker))
	case !topic.Readable():
		return queue, nil, Refusal("topic %s cannot be read on broker %s; allow that with `gantryctl topic update --perm 6`", q.Topic, queue.Broker)
	}
	store, err := s.brokers.Open(ctx, state, queue.Broker)
	return queue, store, err
}

// opener connects to each broker name once. It is for one goroutine.
func (s *Service) opener(ctx context.Context, state *fsm.State) func(broker string) (Store, error) {
	opened := map[string]func() (Store, error){}
	return func(broker string) (Store, error) {
		if opened[broker] == nil {
			opened[broker] = sync.OnceValues(func() (Store, error) { return s.brokers.Open(ctx, state, broker) })
		}
		return opened[broker]()
	}
}

func readMessage(ctx context.Context, store Store, q fsm.Queue, offset int64) (record.Record, error) {
	found, _, err := store.Read(ctx, q.Topic, q.ID, offset, 1)
	if err == nil && len(found) > 0 && found[0].Offset == offset {
		return found[0], nil
	}
	span, failure := store.Range(ctx, q.Topic, q.ID)
	where := fmt.Sprintf("queue %d of topic %s on broker %s", q.ID, q.Topic, q.Broker)
	switch err = cmp.Or(err, failure); {
	case err != nil:
		return record.Record{}, Refusal("%s cannot be read: %v", where, err)
	case offset >= span.Max:
		return record.Record{}, NotFound(fmt.Sprintf("there is no message %d yet: %s ends at %d", offset, where, span.Max))
	default:
		return record.Record{}, NotFound(fmt.Sprintf("message %d has expired, or been compacted away: %s goes from %d to %d", offset, where, span.Min, span.Max))
	}
}

func envelopeOf(q fsm.Queue, m record.Record) api.Envelope {
	e := api.Envelope{
		QueueOffset: api.QueueOffset{Queue: api.Queue{Broker: q.Broker, Topic: q.Topic, ID: q.ID}, Offset: m.Offset},
		MessageID:   m.ID(), Keys: m.Keys(), Tags: m.Tags(), ReconsumeTimes: m.ReconsumeTimes,
		BornTime: timeOf(m.BornMillis), StoreTime: timeOf(m.StoreMillis),
	}
	if m.OriginTopic() != q.Topic {
		e.OriginTopic = m.OriginTopic()
	}
	return e
}

// timeOf keeps to the years that JSON can hold: a born time is whatever a producer sent.
func timeOf(unixMillis int64) time.Time {
	const endOf9999 = 253402300799999
	return time.UnixMilli(min(max(0, unixMillis), endOf9999)).UTC()
}
