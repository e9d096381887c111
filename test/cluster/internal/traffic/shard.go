package traffic

import (
	"fmt"
	"sync"
	"time"
)

const (
	// liveShards are few, so that clients on different nodes keep meeting.
	liveShards = 2
	// Each unknown outcome may double the search of a shard's history, so a shard is
	// left for a new one after a few.
	maxShardUnknowns   = 4
	maxShardOperations = 1000
	// maxShardAge ends a shard's use well before its lock's lease of 60 s can run out.
	maxShardAge = 20 * time.Second
)

// shards hands out the shards in use, which are numbered from 1.
type shards struct {
	mu     sync.Mutex
	live   [liveShards]shard
	opened int
}

type shard struct {
	id, operations, unknowns int
	opened                   time.Time
}

func (s *shards) use(slot int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	live := &s.live[slot]
	if live.unknowns >= maxShardUnknowns || live.operations >= maxShardOperations || time.Since(live.opened) > maxShardAge {
		s.opened++
		*live = shard{id: s.opened, opened: time.Now()}
	}
	live.operations++
	return live.id
}

func (s *shards) noteUnknown(id int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for slot := range s.live {
		if s.live[slot].id == id {
			s.live[slot].unknowns++
		}
	}
}

func (s *shards) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.opened
}

func groupName(shard, group int) string { return fmt.Sprintf("shard-%d-g%d", shard, group) }
