package rocketmq

import (
	"sync/atomic"
	"time"
)

// hangTime is longer than a busy server takes to answer any one of several requests.
const hangTime = 2 * time.Second

// silence is since when a server has been asked, and has not answered.
type silence struct{ since atomic.Pointer[time.Time] }

func (s *silence) asked() { s.since.CompareAndSwap(nil, new(time.Now())) }

func (s *silence) end() { s.since.Store(nil) }

func (p *Pool) silenceOf(address string) *silence {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.silent[address] == nil {
		p.silent[address] = new(silence)
	}
	return p.silent[address]
}

// Hangs reports whether a server neither answers nor refuses, so that to ask it would only cost time.
// It is for one that somebody keeps asking all the same.
func (p *Pool) Hangs(address string) bool {
	since := p.silenceOf(address).since.Load()
	return since != nil && time.Since(*since) > hangTime
}
