package attach

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
)

// keepMode brings the state in line with the mode in which this node runs.
func (rc *Reconciler) keepMode(ctx context.Context) {
	if !rc.cfg.Manage {
		rc.withdrawRelays(ctx)
	}
}

// withdrawRelays takes the ports that this node had in an earlier run out of the others' routes.
func (rc *Reconciler) withdrawRelays(ctx context.Context) {
	node := rc.cfg.Node
	for done := false; !done && node.Barrier(ctx) == nil; {
		done = true
		state := node.Local().View()
		for b := range state.Brokers() {
			if state.RelayAddress(b.Name, node.Self().ID) != "" {
				_, err := node.Propose(ctx, fsm.Relay{Broker: b.Name, Node: node.Self().ID})
				done = done && err == nil
			}
		}
	}
}

// Detach is the leader's duty once every member runs without --attach. What was pending must not reach a broker
// weeks later, should the cluster be attached again.
func Detach(ctx context.Context, node *cluster.Node, log hclog.Logger) {
	for b := range node.Local().View().Brokers() {
		log.Warn("every node runs without --attach, so the broker is no longer watched; its records stay", "broker", b.Name)
		command := fsm.ForgetBroker{Audit: ownAudit(""), Options: fsm.ChangeOptions{Note: b.Name + " was detached"}, Broker: b.Name, KeepRecords: true}
		if _, err := node.Propose(ctx, command); err != nil && ctx.Err() == nil {
			log.Warn("could not detach a broker", "broker", b.Name, "error", err)
		}
	}
}
