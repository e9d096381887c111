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

// listingLanguage is that of the clients which read a reset as a list.
const listingLanguage = "CPP"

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
		var offsets []fsm.QueueOffset
		for i, id := range row.Queues {
			if row.After[i] != fsm.NoOffset {
				offsets = append(offsets, fsm.QueueOffset{QueueKey: fsm.QueueKey{RowKey: row.RowKey, Queue: id}, Offset: row.After[i]})
			}
		}
		for _, listing := range []bool{true, false} {
			if to := readers.Where(func(m channels.Member) bool { return (m.Language == listingLanguage) == listing }); len(to) > 0 && len(offsets) > 0 {
				s.channels.Ask(ctx, to, ResetQuestion(offsets, to[0].Language), announceTimeout)
			}
		}
	}
}

// ResetQuestion is a RESET_CONSUMER_CLIENT_OFFSET for some queues of one row, as a client of that language reads it.
func ResetQuestion(offsets []fsm.QueueOffset, language string) channels.Question {
	table, list := body.ResetOffsets{Offsets: body.QueueOffsets{}}, body.ResetOffsetList{}
	for _, o := range offsets {
		table.Offsets[MessageQueue(o.QueueKey)] = o.Offset
		list.Offsets = append(list.Offsets, body.QueueWithOffset{MessageQueue: MessageQueue(o.QueueKey), Offset: o.Offset})
	}
	question := channels.Question{Code: remoting.ResetClientOffset, Oneway: true, Fields: remoting.Fields{
		{Key: "topic", Value: offsets[0].Topic}, {Key: "group", Value: offsets[0].Group},
		{Key: "timestamp", Value: "-1"}, {Key: "isForce", Value: "true"},
	}}
	// Neither type has anything that could fail to encode.
	if language == listingLanguage {
		question.Body, _ = fastjson.Marshal(list)
	} else {
		question.Body, _ = fastjson.Marshal(table)
	}
	return question
}
