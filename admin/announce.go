package admin

import (
	"context"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

const announceTimeout = time.Second

// announce sends online members their new offsets (RESET_CONSUMER_CLIENT_OFFSET). That reaches push consumers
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
			if queue, offset := MessageQueue(fsm.QueueKey{RowKey: row.RowKey, Queue: id}), row.After[i]; offset != fsm.NoOffset {
				table.Offsets[queue] = offset
				list.Offsets = append(list.Offsets, body.QueueWithOffset{MessageQueue: queue, Offset: offset})
			}
		}
		if len(list.Offsets) > 0 {
			sendReset(ctx, s.channels, readers.Where(func(m channels.Member) bool { return m.Language == "CPP" }), row.RowKey, list)
			sendReset(ctx, s.channels, readers.Where(func(m channels.Member) bool { return m.Language != "CPP" }), row.RowKey, table)
		}
	}
}

func sendReset[Body body.ResetOffsets | body.ResetOffsetList](ctx context.Context, via *channels.Registry, to channels.Members, row fsm.RowKey, offsets Body) {
	if len(to) == 0 {
		return
	}
	if data, err := fastjson.Marshal(offsets); err == nil {
		via.Ask(ctx, to, channels.Question{Code: remoting.ResetClientOffset, Oneway: true, Body: data, Fields: remoting.Fields{
			{Key: "topic", Value: row.Topic}, {Key: "group", Value: row.Group},
			{Key: "timestamp", Value: "-1"}, {Key: "isForce", Value: "true"},
		}}, announceTimeout)
	}
}
