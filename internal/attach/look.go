package attach

import (
	"context"
	"fmt"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting/body"
)

// look is what one round finds out about a broker name.
type look struct {
	client  *rocketmq.Client
	runtime rocketmq.Runtime
	listing rocketmq.Listing
	master  fsm.Master

	// at is when the look began, and since when this leader's watch did.
	at, since time.Time
	rocketmq.Tables
	// ends holds each replica that could be read, by address and then topic.
	ends map[string]map[string][]int64
	// ranges are the master's queues, by topic.
	ranges map[string][]body.QueueRange
	// confirmed is the version of the topics once all had been read, if that was asked.
	confirmed fsm.TableVersion
	// newRun means that the state's offsets were read under another run, or epoch, of a master.
	newRun, reelected bool
	// replacedMillis is when the last master was last seen, if this is the first whole poll of the next.
	replacedMillis int64
	// truncated holds what this round has found, and relayedReport what the nodes had to add.
	truncated     map[fsm.Queue]lineage.Finding
	relayedReport relayedReport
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

// facts adds what this round knows to what the state does.
func (l *look) facts(state *fsm.State, key fsm.QueueKey, seen int64) OffsetFacts {
	a := l.authorship(state, key.Group)
	f := factsOf(state, key, seen, a, l.at)
	for _, c := range l.relayedReport.commits[key] {
		// Without a quorum, a group's first commits could not make Gantry its owner.
		f.Ours = f.Ours || a.Author == fsm.AuthorBroker && a.Direct == 0 && f.Stored == fsm.NoOffset
		if !l.reelected { // A commit does not tell one epoch from the next.
			f.Vouch(state, c, l.master)
		}
	}
	if found, truncated := l.truncated[key.OnBroker()]; truncated && (seen <= found.Reach || !l.newRun) {
		f.Proved = min(f.Proved, found.Point)
	}
	return f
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
	known, attached := state.Broker(w.name)
	if listed := w.keeper.Directory.Listing(w.name); l.Version.Epoch < known.Version.Epoch && (listed.Master != l.master.Address || listed.Disputed) {
		return fmt.Errorf("%s takes itself for the master, but a later one has been elected", l.master.Address)
	}
	l.reelected = known.Master == l.master && !l.Version.Follows(known.Version)
	l.newRun = attached && known.Master != l.master || l.reelected
	if l.newRun || known.Unchecked {
		l.replacedMillis = known.SeenMillis
	}
	if err := w.readEnds(ctx, l); err != nil {
		return err
	}
	return w.takeCensus(ctx, state, l)
}
