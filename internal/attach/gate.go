package attach

import (
	"context"
	"errors"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/remoting"
)

// gateTimeout is inside the 3 s that a producer waits.
const gateTimeout = 2 * time.Second

var errUnchecked = errors.New("its master has restarted or changed, and the offsets are being checked against it")

// Admit opens a connection for a client's traffic. A new master gets none until its cuts
// and losses are recorded, or a consumer could pull past a cut. Without a leader nothing
// can be recorded and traffic goes on; the cuts are then applied once there is one.
func (k *Keeper) Admit(ctx context.Context, name string, callbacks remoting.Session) (*broker.Client, fsm.Master, error) {
	address := k.MasterAddress(name)
	if address == "" {
		return nil, fsm.Master{}, errNoMaster
	}
	shared, err := k.Pool.Get(ctx, address)
	if err != nil {
		return nil, fsm.Master{}, err
	}
	client, err := k.Pool.Dial(ctx, address, callbacks)
	if err != nil {
		return nil, fsm.Master{}, err
	}
	// A process that had the address before the dial, and still answers, is the one that took it.
	runtime, err := shared.Identity(ctx)
	if err == nil {
		err = shared.Ping(ctx)
	}
	master := fsm.Master{Address: address, BootMillis: runtime.BootMillis}
	if err == nil && !k.Checked(name, master) {
		err = k.awaitCheck(ctx, name, master)
	}
	if err != nil {
		client.Abort(err)
		return nil, master, err
	}
	return client, master, nil
}

// Checked reports whether the stored offsets refer to this master's queues.
func (k *Keeper) Checked(name string, master fsm.Master) bool {
	b := k.known(name)
	return b.Master == master && !b.Unchecked
}

// awaitCheck outlasts an election, so only a lost quorum lets a master by unchecked.
func (k *Keeper) awaitCheck(ctx context.Context, name string, master fsm.Master) error {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	defer cancel()
	node := k.cfg.Node
	if node.Barrier(ctx) != nil && node.Leader() == "" {
		return nil
	}
	if !k.Checked(name, master) {
		// Whatever these report, the state has the answer.
		_, _ = k.Sync(ctx, name, gateTimeout)
		_ = node.Barrier(ctx)
	}
	if !k.Checked(name, master) {
		return errUnchecked
	}
	return nil
}
