package lineage

import (
	"context"
	"errors"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

var errDemoted = errors.New("it is no longer the master")

// ErrPullAgain is for a reply that lay in its socket while this node stood still.
var ErrPullAgain = errors.New("the reply may be from another history")

// Reply is a broker's answer to a pull that a Verdict let by.
type Reply struct {
	// Next is where the client is to pull next, or NoOffset.
	Next    int64
	Records []byte
	// Overran means that the pull was beyond its queue's end. Its place is then checked again.
	Overran bool
}

// Accept notes a reply, and calls then with nil if the client may have it. It never blocks.
//
// A master that is demoted in place keeps its connections, and goes on with its successor's
// history. That shows as a shorter queue or as another store host, and it is then asked.
func (g *Guard) Accept(key fsm.QueueKey, verdict Verdict, reply Reply, then func(error)) {
	if conn, _ := g.host.Conn(); conn.Stalls != verdict.Conn.Stalls {
		then(ErrPullAgain)
		return
	}
	last, found := rocketmq.LastMessage(reply.Records)
	accept := func() {
		if reply.Overran {
			g.overran(key)
		} else if reply.Next != fsm.NoOffset {
			g.delivered(key, verdict, reply.Next, last)
		}
		then(nil)
	}
	if !reply.Overran && (!found || g.expects(key, verdict.Conn, last)) {
		accept()
		return
	}
	g.host.Go(func(ctx context.Context) {
		switch settings, err := verdict.Conn.Broker.Settings(ctx); {
		case rocketmq.Refused(err), err == nil && settings.Master:
			accept()
		case err == nil:
			then(errDemoted)
		default:
			then(err)
		}
	})
}

func (g *Guard) expects(key fsm.QueueKey, conn Conn, m rocketmq.Message) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.places[key]
	return p != nil && p.last.StoreHost == m.StoreHost || m.StoreHost.String() == conn.Master.Address
}

// delivered is given a zero message for a reply that had none.
func (g *Guard) delivered(key fsm.QueueKey, verdict Verdict, next int64, last rocketmq.Message) {
	v, found := g.view(key), last != rocketmq.Message{}
	g.mu.Lock()
	p := g.places[key]
	if verdict.unproved && (p != nil || len(g.places) < maxPlaces) { // Only Gantry is kept from reading it.
		p = newPlace(verdict.Conn, next, v)
		g.places[key.Clone()] = p
	}
	// While it has yet to be sent back, this is the reply to a pull from before.
	if p != nil && p.conn == verdict.Conn && p.redirects == 0 {
		if p.next = next; found {
			p.last = last
		}
	}
	g.mu.Unlock()
	if found {
		g.relayed.noteDelivery(Delivery{Queue: key.OnBroker(), Last: last, Proof: v.prove(next, verdict.Conn.Master)}, verdict.Conn.Stalls, v)
	}
}

func (g *Guard) overran(key fsm.QueueKey) {
	v := g.view(key)
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.places[key]
	if p == nil {
		return
	}
	// A client that has had nothing from here got further before the last truncation than anyone knew.
	if p.conn.Broker = nil; p.last.StoreMillis == 0 && len(v.Truncations) > 0 {
		p.truncatedAt(v.Truncations[len(v.Truncations)-1].Point)
	}
}
