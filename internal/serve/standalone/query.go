package standalone

import (
	"context"
	"sync"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

// offsetQuery is a QUERY_CONSUMER_OFFSET on its way to an answer.
type offsetQuery struct {
	request *remoting.Request
	key     fsm.QueueKey
	offset  int64
	epoch   uint64 // of the queue's fence
}

// queryQueue lets the queries that a connection sent during one read barrier share
// the next, and one goroutine. The connection's limit on requests in flight bounds it.
type queryQueue struct {
	mu        sync.Mutex
	waiting   []offsetQuery
	answering bool
}

// add reports whether the caller must start answering.
func (q *queryQueue) add(query offsetQuery) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	idle := !q.answering
	q.waiting, q.answering = append(q.waiting, query), true
	return idle
}

// swap trades an answered batch for the waiting one. If that is empty, answering ends.
func (q *queryQueue) swap(answered []offsetQuery) []offsetQuery {
	clear(answered)
	q.mu.Lock()
	defer q.mu.Unlock()
	batch := q.waiting
	if q.answering = len(batch) > 0; q.answering {
		q.waiting = answered[:0]
	} else {
		q.waiting = nil
	}
	return batch
}

// QueryOffset serves QUERY_CONSUMER_OFFSET. With nothing stored a broker may answer 0, if the queue's
// first message is recent; there are no messages here, so the answer is QUERY_NOT_FOUND.
func (s *Session) QueryOffset(request *remoting.Request) {
	fields := s.Reader(request)
	key := fields.Queue()
	if fields.Err != nil {
		request.Reply(wire.ErrorReply(fields.Err))
		return
	}
	if !s.queries.add(offsetQuery{request: request, key: key}) {
		return
	}
	s.Work(request.Code, func() {
		for batch := s.queries.swap(nil); len(batch) > 0; batch = s.queries.swap(batch) {
			s.answerQueries(batch)
		}
	})
}

func (s *Session) answerQueries(batch []offsetQuery) {
	err := s.KeepWaiting(func(ctx context.Context) error {
		if err := s.AwaitCommits(ctx); err != nil {
			return err
		}
		return s.Node.Read(ctx, func(state *fsm.State) {
			for i := range batch {
				q := &batch[i]
				q.offset, q.epoch = state.Offset(q.key), state.Fence(q.key, fsm.Sender{}).Epoch
			}
		})
	})
	for _, q := range batch {
		if err != nil {
			q.request.Drop()
			continue
		}
		s.Passes.Queried(q.key, q.epoch)
		q.request.Reply(offsetReply(q.offset))
	}
}

func offsetReply(offset int64) *remoting.Command {
	if offset == fsm.NoOffset {
		return wire.Failure(remoting.QueryNotFound, "no offset is stored for this group and queue")
	}
	return wire.Success(wire.NumberField("offset", offset))
}
