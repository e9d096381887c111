package attach

import (
	"context"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/broker"
)

// look is what one round finds out about a broker name.
type look struct {
	client  *broker.Client
	runtime broker.Runtime
	listing broker.Listing
	master  fsm.Master

	// at is when the look began, and since when this leader's watch did.
	at, since time.Time
	broker.Tables
	// ends holds each replica that could be read, by address and then topic.
	ends map[string]map[string][]int64
	// recreated are the topics whose messages are not those of the look before.
	recreated map[string]bool
	// relayed are each group's members on Gantry's nodes.
	relayed map[string][]string
	// authors holds the groups that were asked about this round.
	authors map[string]fsm.Authorship
}

func (l *look) authorship(state *fsm.State, group string) fsm.Authorship {
	if a, asked := l.authors[group]; asked {
		return a
	}
	return state.Authorship(l.listing.Broker, group)
}

// watched reports whether this leader made a delivery, and so lately that it would have seen
// any consumer since. Otherwise one may have replayed a rewind and gone again.
func (l *look) watched(d fsm.Delivery) bool {
	return l.since.UnixMilli() <= d.StageMillis && l.at.Sub(time.UnixMilli(d.StageMillis)) < settleTime
}

func (w *watcher) look(ctx context.Context, state *fsm.State, l *look) (err error) {
	l.at, l.since = time.Now(), w.since
	if l.Tables, err = l.client.Tables(ctx, l.listing.Name); err != nil {
		return err
	}
	if err := w.readEnds(ctx, l); err != nil {
		return err
	}
	return w.takeCensus(ctx, state, l)
}
