package auth

import (
	"context"
	"errors"
	"hash/maphash"
	"net/netip"
	"sync"
	"time"

	"github.com/gantrymq/gantry/internal/wait"
)

const (
	// A line takes freeGuesses wrong secrets at once, and then one in each guessInterval.
	freeGuesses   = 10
	guessInterval = 500 * time.Millisecond
	maxTurnWait   = 5 * time.Second
	// These bound the requests that wait in a line that is slowed, and in all such. Each holds
	// a connection, and the HTTP port must keep most of its own for others.
	maxInLine, maxInAllLines = 64, 512
)

// ErrThrottled means that a secret was not looked at, so it says nothing of whether it is right.
var ErrThrottled = errors.New("too many wrong secrets for this accessKey have come from this address, so this one was not checked; try again")

// origin is all that tells a guesser from the owner before a secret is checked.
type origin struct {
	surface   Surface
	network   netip.Prefix
	accessKey string
	// again is set for a connection that has been wrong before. A client with an old secret
	// keeps its connection, and so stands in no new connection's way.
	again bool
}

// throttle has secrets of one origin checked one at a time, in order of arrival. The wait comes before
// the check: if only wrong answers were late, a guesser would know them by that, and not wait.
type throttle struct {
	seed maphash.Seed

	mu      sync.Mutex // Guards the fields below, and those of each line.
	waiting int
	// lines is bounded by its key. None is ever evicted, so no flood wipes a debt. Origins that
	// collide share a line, and nobody who lacks the seed can aim at one.
	lines map[uint16]*line
}

type line struct {
	turn    chan struct{} // Holds one token.
	waiting int
	// paidAt is when the wrong guesses so far will have been waited for.
	paidAt time.Time
}

func newThrottle() *throttle { return &throttle{seed: maphash.MakeSeed(), lines: map[uint16]*line{}} }

func (t *throttle) lineOf(o origin) *line {
	place := uint16(maphash.Comparable(t.seed, o))
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines[place] == nil {
		t.lines[place] = &line{turn: make(chan struct{}, 1)}
	}
	return t.lines[place]
}

// inTurn runs check once o may guess again. A right secret costs those behind it nothing.
func (t *throttle) inTurn(ctx context.Context, o origin, check func() (right bool)) error {
	ctx, cancel := context.WithTimeout(ctx, maxTurnWait)
	defer cancel()
	l := t.lineOf(o)
	if t.pause(l) > 0 {
		if !t.join(l) {
			return ErrThrottled
		}
		defer t.leave(l)
	}
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ErrThrottled
	}
	if pause := t.pause(l); pause > 0 && !wait.Pause(ctx, pause) {
		return ErrThrottled
	}
	if !check() {
		t.charge(l)
	}
	return nil
}

// pause returns how long it is until a line takes another guess.
func (t *throttle) pause(l *line) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Until(l.paidAt.Add(-(freeGuesses - 1) * guessInterval))
}

func (t *throttle) charge(l *line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l.paidAt = time.Now().Add(max(0, time.Until(l.paidAt)) + guessInterval)
}

func (t *throttle) join(l *line) (hasRoom bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if hasRoom = l.waiting < maxInLine && t.waiting < maxInAllLines; hasRoom {
		l.waiting++
		t.waiting++
	}
	return hasRoom
}

func (t *throttle) leave(l *line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	l.waiting--
	t.waiting--
}

// networkOf counts an IPv6 /64 as one address, since one machine can use all of it.
func networkOf(address string) netip.Prefix {
	parsed, _ := netip.ParseAddrPort(address) // What is no IP address shares the zero prefix.
	ip := parsed.Addr().Unmap()
	network, _ := ip.Prefix(min(ip.BitLen(), 64))
	return network
}
