package admin

import (
	"context"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/body"
	"github.com/gantrymq/gantry/internal/channels"
	"github.com/gantrymq/gantry/remoting"
)

const announceTimeout = time.Second

// announce sends online members their new offsets (220). That reaches push consumers
// that have stopped pulling, as a stuck one has. A member that misses it is still
// moved, by the fence.
func (s *Service) announce(ctx context.Context, change fsm.Change, online map[string]channels.Members) {
	ctx, cancel := context.WithTimeout(ctx, announceTimeout)
	defer cancel()
	for _, row := range change.Rows {
		readers := online[row.Group].Subscribing(row.Topic)
		if len(readers) == 0 {
			continue
		}
		table, list := body.ResetOffsets{Offsets: body.QueueOffsets{}}, body.ResetOffsetList{}
		for i, id := range row.Queues {
			if queue, offset := messageQueue(fsm.QueueKey{RowKey: row.RowKey, Queue: id}), row.After[i]; offset != fsm.NoOffset {
				table.Offsets[queue] = offset
				list.Offsets = append(list.Offsets, body.QueueWithOffset{MessageQueue: queue, Offset: offset})
			}
		}
		if len(list.Offsets) > 0 {
			cpp, others := partition(readers, func(m channels.Member) bool { return m.Language == "CPP" })
			sendReset(ctx, s.channels, cpp, row.RowKey, list)
			sendReset(ctx, s.channels, others, row.RowKey, table)
		}
	}
}

func sendReset[Body body.ResetOffsets | body.ResetOffsetList](ctx context.Context, via *channels.Registry, to channels.Members, row fsm.RowKey, offsets Body) {
	if len(to) == 0 {
		return
	}
	if data, err := remoting.MarshalBody(offsets); err == nil {
		via.Ask(ctx, to, channels.Question{Code: remoting.ResetClientOffset, Oneway: true, Body: data, Fields: remoting.Fields{
			{Key: "topic", Value: row.Topic}, {Key: "group", Value: row.Group},
			{Key: "timestamp", Value: "-1"}, {Key: "isForce", Value: "true"},
		}}, announceTimeout)
	}
}

func partition(members channels.Members, belongs func(channels.Member) bool) (in, out channels.Members) {
	for _, member := range members {
		if belongs(member) {
			in = append(in, member)
		} else {
			out = append(out, member)
		}
	}
	return in, out
}

func messageQueue(key fsm.QueueKey) remoting.MessageQueue {
	return remoting.MessageQueue{BrokerName: key.Broker, Topic: key.Topic, QueueID: key.Queue}
}
