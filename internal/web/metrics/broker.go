package metrics

import "github.com/gantrymq/gantry/admin"

func collectBrokers(out sink, shared admin.Figures) {
	if shared.NameServersUp == nil {
		return
	}
	out.gauge("gantry_name_servers_up", "1 if any real name server answers the leader.").add(truth(*shared.NameServersUp))
	gauge := func(name, help string) family { return out.gauge(name, help, "cluster", "broker") }
	up := gauge("gantry_broker_up", "1 if the last poll of the master succeeded, and the next is not overdue.")
	lastPoll := gauge("gantry_broker_last_look_timestamp_seconds", "When this leader last read the master.")
	held := gauge("gantry_broker_held", "1 while nothing is written to the broker or adopted from it.")
	pending := gauge("gantry_broker_pending_changes", "Changed records that have yet to reach the broker.")
	unconfirmed := gauge("gantry_broker_unconfirmed_changes", "Changed records that may or may not have reached the broker.")
	losses := gauge("gantry_broker_losses", "Offsets, topics and groups for which Gantry has the good value and the master does not.")
	for _, b := range shared.Brokers {
		if b.Tried {
			up.add(truth(b.Up), b.Cluster, b.Name)
		}
		if !b.LastPoll.IsZero() {
			lastPoll.add(float64(b.LastPoll.UnixMilli())/1e3, b.Cluster, b.Name)
		}
		held.add(truth(b.Held), b.Cluster, b.Name)
		pending.add(float64(b.Pending), b.Cluster, b.Name)
		unconfirmed.add(float64(b.Unconfirmed), b.Cluster, b.Name)
		losses.add(float64(b.Losses), b.Cluster, b.Name)
	}
}
