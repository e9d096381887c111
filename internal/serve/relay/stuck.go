package relay

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
)

// A reset moves a relayed client through its pulls. One whose buffer is full has stopped pulling, but
// still commits every 5 s. It alone gets RESET_CONSUMER_CLIENT_OFFSET, for the queues that it commits in.

const (
	// pullsWithin is by when a client that is pulling has met a fence.
	pullsWithin = time.Second
	// commitsWithin is how recent a commit must be to show that its sender still has the queue.
	commitsWithin = 15 * time.Second
	// maxCommitted bounds the queues that are remembered for one connection.
	maxCommitted = 1 << 16
)

// committed is where one connection has lately committed.
type committed struct {
	mu       sync.Mutex
	language string
	at       map[fsm.QueueKey]*time.Time
}

func (s *Session) noteCommit(key fsm.QueueKey, request *remoting.Request) {
	c := &s.committed
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.at == nil {
		c.at, c.language = map[fsm.QueueKey]*time.Time{}, strings.Clone(request.Language)
	}
	if at := c.at[key]; at != nil {
		*at = time.Now()
	} else if len(c.at) < maxCommitted {
		c.at[key.Clone()] = new(time.Now())
	}
}

func (c *committed) lately() (keys []fsm.QueueKey, language string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.at, func(_ fsm.QueueKey, at *time.Time) bool { return time.Since(*at) > commitsWithin })
	return slices.Collect(maps.Keys(c.at)), c.language
}

func (r *Relay) tellStuckClients() {
	local := r.host.Node.Local()
	for seen := local.LastReset(); ; {
		if next := local.NextReset(); local.LastReset() == seen {
			select {
			case <-next:
			case <-r.host.Ctx.Done():
			}
		}
		if seen = local.LastReset(); !wait.Pause(r.host.Ctx, pullsWithin) {
			return
		}
		r.sessions.Range(func(session, _ any) bool {
			session.(*Session).tellIfStuck(seen)
			return true
		})
	}
}

// tellIfStuck sends each queue's position once, for the fences up to an epoch.
func (s *Session) tellIfStuck(epoch uint64) {
	keys, language := s.committed.lately()
	rows := map[fsm.RowKey][]fsm.QueueOffset{}
	for _, key := range keys {
		if stored, unmet := s.MeetFence(key, epoch); unmet {
			rows[key.RowKey] = append(rows[key.RowKey], fsm.QueueOffset{QueueKey: key, Offset: stored})
		}
	}
	for _, offsets := range rows {
		q := admin.ResetQuestion(offsets, language)
		_ = s.Conn.Send(&remoting.Command{Code: q.Code, Fields: q.Fields, Body: q.Body}) // Failing that, it is moved once it pulls.
	}
}
