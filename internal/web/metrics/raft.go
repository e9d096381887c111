package metrics

import "github.com/gantrymq/gantry/cluster"

func collectRaft(out sink, s cluster.Stats) {
	out.gauge("gantry_raft_has_leader", "1 if this node knows a leader.").add(truth(s.Leader != ""))
	out.gauge("gantry_raft_is_leader", "1 if this node takes itself for the leader.").add(truth(s.Leading))
	out.gauge("gantry_raft_term", "The current term.").add(float64(s.Term))
	out.gauge("gantry_raft_commit_index", "The last log index known to be committed.").add(float64(s.CommitIndex))
	out.gauge("gantry_raft_applied_index", "The last log index applied to the state.").add(float64(s.AppliedIndex))
	out.counter("gantry_raft_leader_changes_total", "Terms in which this node has known a leader.").add(float64(s.LeaderChanges))
	out.gauge("gantry_raft_voters", "Members that vote.").add(float64(s.Voters))
	out.gauge("gantry_raft_queued_writes", "Writes that wait for this node's next log entry.").add(float64(s.QueuedWrites))
	out.gauge("gantry_raft_log_bytes", "Log applied since the last snapshot.").add(float64(s.LogBytes))
	if s.LogFileBytes >= 0 {
		out.gauge("gantry_raft_log_file_bytes", "The size of raft.db.").add(float64(s.LogFileBytes))
	}
	snapshots := out.counter("gantry_raft_snapshots_total", "Attempts to take a snapshot.", "result")
	snapshots.add(float64(s.Snapshots), "ok")
	snapshots.add(float64(s.FailedSnapshots), "failed")
	peers := out.gauge("gantry_raft_peer_up", "1 if another member answers this node.", "peer")
	for id, up := range s.Peers {
		peers.add(truth(up), id)
	}

	calls := out.counter("gantry_forwards_total", "Calls to the leader, each for a batch of writes or reads.", "kind", "result")
	seconds := out.counter("gantry_forward_seconds_total", "Time spent in calls to the leader.", "kind")
	for kind, f := range map[string]cluster.Forwards{"write": s.ForwardedWrites, "read": s.ForwardedReads} {
		calls.add(float64(f.Succeeded), kind, "ok")
		calls.add(float64(f.Failed), kind, "failed")
		seconds.add(f.Took.Seconds(), kind)
	}
}
