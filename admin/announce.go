package admin

import (
	"context"
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/body"
	"github.com/gantrymq/gantry/internal/channels"
	"github.com/gantrymq/gantry/remoting"
)

const announceTimeout = time.Second

// announceMove sends online members the new offsets of the queues that were just
// fenced (220). It reaches push consumers that have stopped pulling, as a stuck
// one has. A member that misses it is still moved, by the fence.
func (s *Service) announceMove(ctx context.Context, members channels.Members, rows []fsm.RowKey) {
	if len(members) == 0 || !s.freshen(ctx) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, announceTimeout)
	defer cancel()
	state := s.node.Local().View()
	for _, row := range rows {
		table, list := body.ResetOffsets{Offsets: body.QueueOffsets{}}, body.ResetOffsetList{}
		newest := state.ResetEpoch(row)
		for o := range state.Offsets(row) {
			if newest != 0 && state.Fence(o.QueueKey, fsm.Sender{}).Epoch == newest {
				table.Offsets[messageQueue(o.QueueKey)] = o.Offset
				list.Offsets = append(list.Offsets, body.QueueWithOffset{MessageQueue: messageQueue(o.QueueKey), Offset: o.Offset})
			}
		}
		readers := slices.DeleteFunc(slices.Clone(members), func(m channels.Member) bool {
			return len(table.Offsets) == 0 || !slices.Contains(channels.Members{m}.Topics(), row.Topic)
		})
		cpp, others := partition(readers, func(m channels.Member) bool { return m.Language == "CPP" })
		sendReset(ctx, s.channels, cpp, row, list)
		sendReset(ctx, s.channels, others, row, table)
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
