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

// poll is what one round finds out about a broker name.
type poll struct {
	client  *rocketmq.Client
	runtime rocketmq.Runtime
	listing rocketmq.Listing
	master  fsm.Master

	// at is when the poll began, and since when this leader's watch did.
	at, since time.Time
	demand    demand
	sweep     sweep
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
	// owners holds the groups that were asked about this round.
	owners map[string]fsm.Ownership
}

func (p *poll) ownership(state *fsm.State, group string) fsm.Ownership {
	if a, asked := p.owners[group]; asked {
		return a
	}
	return state.Ownership(p.listing.Broker, group)
}

// facts adds what this round knows to what the state does.
func (p *poll) facts(state *fsm.State, key fsm.QueueKey, seen int64) OffsetFacts {
	a := p.ownership(state, key.Group)
	f := factsOf(state, key, seen, a, p.at)
	for _, c := range p.relayedReport.commits[key] {
		// Without a quorum, a group's first commits could not make Gantry its owner.
		f.Ours = f.Ours || a.Owner == fsm.OwnerBroker && !a.Bypassed() && f.Stored == fsm.NoOffset
		if !p.reelected { // A commit does not tell one epoch from the next.
			f.Vouch(state, c, p.master)
		}
	}
	if found, truncated := p.truncated[key.OnBroker()]; truncated && (seen <= found.Reach || !p.newRun) {
		f.Proved = min(f.Proved, found.Point)
	}
	return f
}

// watched reports whether this leader made a delivery, and so lately that it would have seen
// any consumer since. Otherwise one may have replayed a rewind and gone again.
func (p *poll) watched(d fsm.Delivery) bool {
	return p.since.UnixMilli() <= d.StageMillis && p.at.Sub(time.UnixMilli(d.StageMillis)) < settleTime
}

func (w *watcher) poll(ctx context.Context, state *fsm.State, p *poll) (err error) {
	p.at, p.since = time.Now(), w.since
	p.sweep = sweep{from: w.swept, to: p.at}
	if p.Tables, err = p.client.Tables(ctx, p.listing.Name); err != nil {
		return err
	}
	known, attached := state.Broker(w.name)
	if listed := w.reconciler.Directory.Listing(w.name); p.Version.Epoch < known.Version.Epoch && (listed.Master != p.master.Address || listed.Disputed) {
		return fmt.Errorf("%s takes itself for the master, but a later one has been elected", p.master.Address)
	}
	p.reelected = known.Master == p.master && !p.Version.Follows(known.Version)
	p.newRun = attached && known.Master != p.master || p.reelected
	if p.newRun || known.Unchecked {
		p.replacedMillis = known.SeenMillis
	}
	if err := w.readEnds(ctx, state, p); err != nil {
		return err
	}
	return w.pollMembers(ctx, state, p)
}
