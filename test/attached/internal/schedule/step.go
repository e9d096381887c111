package schedule

import (
	"fmt"
	"time"
)

// Action is what a step does. One that does not fit the state that it meets does nothing, so
// any part of a schedule is a schedule too.
type Action string

// Traffic, and the operator's work.
const (
	// Send stores Count messages in every queue.
	Send Action = "send"
	// CatchUp gives the online groups a moment to read and commit all there is.
	CatchUp    Action = "catch-up"
	StartGroup Action = "start-group"
	StopGroup  Action = "stop-group"
	// CrashGroup ends the consumer without a last commit.
	CrashGroup Action = "crash-group"

	ResetToEarliest Action = "reset-to-earliest"
	ResetToLatest   Action = "reset-to-latest"
	// Rewind goes back by Count messages.
	Rewind Action = "rewind"
	// Clone copies Source to Group.
	Clone Action = "clone"
	// Undo takes back the last change that was acknowledged.
	Undo        Action = "undo"
	CreateTopic Action = "create-topic"
	DeleteTopic Action = "delete-topic"
	Drift       Action = "drift"

	// Handover, CancelHandover and Pause are for whichever group of the pair Group is running.
	Handover       Action = "handover"
	CancelHandover Action = "cancel-handover"
	Pause          Action = "pause"
	// RewindPair goes back by Count messages.
	RewindPair Action = "rewind-pair"
)

// Faults of the nodes. Node is the victim, or the one that is spared.
const (
	KillNode   Action = "kill-node"
	FreezeNode Action = "freeze-node"
	// PartitionNode cuts a node off from its peers, and BlindNode from the brokers.
	PartitionNode Action = "partition-node"
	BlindNode     Action = "blind-node"
	MoveLeader    Action = "move-leader"
	KillOthers    Action = "kill-others"
	KillAll       Action = "kill-all"
	FreezeAll     Action = "freeze-all"
	PartitionAll  Action = "partition-all"
	HealNodes     Action = "heal-nodes"
)

// Faults of the name servers. Count picks one.
const (
	StopNameServers  Action = "stop-name-servers"
	FreezeNameServer Action = "freeze-name-server"
	StaleNameServer  Action = "stale-name-server"
)

// Faults and chores of the broker name Broker.
const (
	// CrashMaster leaves it down. It and RestartMaster lose the offsets that were not flushed.
	CrashMaster   Action = "crash-master"
	RestartMaster Action = "restart-master"
	// LoseTail restarts a master without its last Count messages.
	LoseTail     Action = "lose-tail"
	FreezeMaster Action = "freeze-master"
	// PauseReplication makes the next failover or demotion lose what is sent meanwhile.
	PauseReplication Action = "pause-replication"
	// Failover kills the master, Demote leaves it running as a slave, and FailoverFrozen
	// leaves it frozen, to thaw as a master that has not heard.
	Failover       Action = "failover"
	Demote         Action = "demote"
	FailoverFrozen Action = "failover-frozen"
	HideSlaves     Action = "hide-slaves"
	// SkewClocks puts the master's clock Count seconds ahead, and the slaves' as far behind.
	SkewClocks Action = "skew-clocks"
	// SpoilWrite fails Gantry's next write, before or after its effect as Count picks.
	SpoilWrite  Action = "spoil-write"
	Flush       Action = "flush"
	SyncSlaves  Action = "sync-slaves"
	HealBrokers Action = "heal-brokers"
)

// Settle ends every fault, waits for a poll, and runs drift.
const Settle Action = "settle"

// Role picks a node by what it does when the step begins.
type Role string

// The roles.
const (
	Leader   Role = "leader"
	Follower Role = "follower"
	// RelayingNode is id 0 in the routes, and so relays the clients.
	RelayingNode Role = "relaying node"
)

// Step is an action with the arguments that it takes.
type Step struct {
	Action        Action
	Node          Role
	Broker        string
	Source, Group string
	Count         int
	// Pause follows it.
	Pause time.Duration
}

func (s Step) String() string {
	text := string(s.Action)
	for _, word := range []string{string(s.Node), s.Broker, s.Source, s.Group} {
		if word != "" {
			text += " " + word
		}
	}
	if s.Count != 0 {
		text += fmt.Sprint(" ", s.Count)
	}
	if s.Pause > 0 {
		text += fmt.Sprint(", wait ", s.Pause)
	}
	return text
}
