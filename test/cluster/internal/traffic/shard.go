package traffic

import (
	"fmt"
	"sync"
	"time"
)

const (
	// Each operation that is in flight, and each write whose outcome stays unknown, may
	// double the search of a shard's history. A shard with this many is left for a new one.
	maxShardUndecided  = 8
	maxShardOperations = 1000
	// maxShardAge ends a shard's use well before its lock's lease of 60 s can run out.
	maxShardAge = 20 * time.Second
)

// shards hands out the shards in use, which are numbered from 1.
type shards struct {
	mu     sync.Mutex
	live   []shard
	opened int
}

type shard struct {
	id, operations, undecided int
	opened                    time.Time
}

// use counts an operation as undecided until settle is called.
func (s *shards) use(slot int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.live) <= slot {
		s.live = append(s.live, shard{})
	}
	live := &s.live[slot]
	if live.undecided >= maxShardUndecided || live.operations >= maxShardOperations || time.Since(live.opened) > maxShardAge {
		s.opened++
		*live = shard{id: s.opened, opened: time.Now()}
	}
	live.operations++
	live.undecided++
	return live.id
}

func (s *shards) settle(id int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for slot := range s.live {
		if s.live[slot].id == id {
			s.live[slot].undecided--
		}
	}
}

func (s *shards) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.opened
}

func groupName(shard, group int) string { return fmt.Sprintf("shard-%d-g%d", shard, group) }
