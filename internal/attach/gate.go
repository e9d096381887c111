package attach

import (
	"context"
	"errors"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting"
)

// registrationTimeout leaves a consumer's query the time to do without the leader.
const registrationTimeout = 1200 * time.Millisecond

var (
	errUnchecked     = errors.New("its master has restarted or changed, and the offsets are being checked against it")
	errMasterChanged = errors.New("its master changed while it was read")
)

// Admit opens a connection for a client's traffic, to a server that says that it is the
// master. It waits for no leader.
func (rc *Reconciler) Admit(ctx context.Context, name string, callbacks remoting.Session) (*rocketmq.Client, fsm.Master, error) {
	shared, err := rc.Master(ctx, name)
	if err != nil {
		return nil, fsm.Master{}, err
	}
	client, err := rc.Pool.Dial(ctx, shared.Address, callbacks)
	if err != nil {
		return nil, fsm.Master{}, err
	}
	// A process that had the address before the dial, and still answers, is the one that took it.
	run, err := runOf(ctx, shared)
	if err == nil {
		err = checkRole(ctx, shared, name)
	}
	if err == nil && rc.MasterAddress(name) != shared.Address { // It may have been frozen since the dial.
		err = errMasterChanged
	}
	if err != nil {
		client.Abort(err)
		return nil, fsm.Master{}, err
	}
	return client, run, nil
}

// runOf returns which process is at the other end of a connection.
func runOf(ctx context.Context, client *rocketmq.Client) (fsm.Master, error) {
	runtime, err := client.Identity(ctx)
	return fsm.Master{Address: client.Address, BootMillis: runtime.BootMillis}, err
}

// registeredMaster returns the connection to a broker name's master, if the state's offsets count the
// messages of that run. An offset that is read from any other must not be stored.
func (rc *Reconciler) registeredMaster(ctx context.Context, state *fsm.State, name string) (*rocketmq.Client, error) {
	client, err := rc.Master(ctx, name)
	if err != nil {
		return nil, err
	}
	run, err := runOf(ctx, client)
	if err != nil {
		return nil, err
	}
	if b, _ := state.Broker(name); b.Master != run {
		return nil, errUnchecked
	}
	return client, checkRole(ctx, client, name)
}

// Checked reports whether the state has been compared with this master.
func (rc *Reconciler) Checked(name string, master fsm.Master) bool {
	b := rc.known(name)
	return b.Master == master && !b.Unchecked
}

// AwaitCheck gives the leader, if there is one, a moment to compare the state with a master.
func (rc *Reconciler) AwaitCheck(ctx context.Context, name string, master fsm.Master) {
	ctx, cancel := context.WithTimeout(ctx, registrationTimeout)
	defer cancel()
	node := rc.cfg.Node
	if node.Leader() != "" && node.Barrier(ctx) == nil && !rc.Checked(name, master) {
		rc.Poll(ctx, name, registrationTimeout)
		_ = node.Barrier(ctx) // The caller reads the state.
	}
}
