package fsm

import (
	"cmp"
	"iter"
)

// Lease is a client's lock on a queue, which orderly consumers take.
type Lease struct {
	QueueKey
	Client string `json:"client"`
	// Revision is the log index of the latest grant or renewal.
	Revision uint64 `json:"revision"`
}

func compareLeases(a, b Lease) int { return a.compare(b.QueueKey) }

// Leases yields every lock that is held.
func (s *State) Leases() iter.Seq[Lease] { return s.locks.all() }

// LockHolder returns the client that holds a queue's lock, or "".
func (s *State) LockHolder(key QueueKey) string {
	lease, _ := s.locks.Get(Lease{QueueKey: key})
	return lease.Client
}

// LockQueues grants or renews the locks that no other client holds.
type LockQueues struct {
	Client string     `json:"client"`
	Queues []QueueKey `json:"queues"`
}

func (LockQueues) kind() kind { return kindLockQueues }
func (LockQueues) level() int { return 1 }

// Validate implements Command.
func (c LockQueues) Validate() error {
	return cmp.Or(CheckText("clientId", c.Client), checkEach(c.Queues, QueueKey.validate))
}

func (c LockQueues) apply(s *State) (result Result) {
	for i, key := range c.Queues {
		if lease, held := s.locks.Get(Lease{QueueKey: key}); held && lease.Client != c.Client {
			result.Denied = append(result.Denied, i)
		} else {
			s.locks.Set(Lease{QueueKey: key, Client: c.Client, Revision: s.meta.Index})
		}
	}
	return result
}

// UnlockQueues releases those of the locks that the client holds.
type UnlockQueues LockQueues

func (UnlockQueues) kind() kind { return kindUnlockQueues }
func (UnlockQueues) level() int { return 1 }

// Validate implements Command.
func (c UnlockQueues) Validate() error { return LockQueues(c).Validate() }

func (c UnlockQueues) apply(s *State) Result {
	for _, key := range c.Queues {
		if lease, held := s.locks.Get(Lease{QueueKey: key}); held && lease.Client == c.Client {
			s.locks.Delete(lease)
		}
	}
	return Result{}
}

// ExpireLocks is the leader's verdict that leases have run out. One that was
// renewed since has another revision and stays.
type ExpireLocks struct {
	Leases []Lease `json:"leases"`
}

func (ExpireLocks) kind() kind { return kindExpireLocks }
func (ExpireLocks) level() int { return 1 }

// Validate implements Command.
func (ExpireLocks) Validate() error { return nil }

func (c ExpireLocks) apply(s *State) Result {
	for _, expired := range c.Leases {
		if lease, _ := s.locks.Get(expired); lease == expired {
			s.locks.Delete(lease)
		}
	}
	return Result{}
}
