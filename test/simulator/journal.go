package simulator

import (
	"slices"
	"time"

	"github.com/gantrymq/gantry/remoting"
)

// Write is a request to change something, other than a send, that a server has served.
// One that was blocked, or trapped before its effect, is not a Write.
type Write struct {
	Call
	At time.Time
	// Master is set if the server was the Master of its broker name.
	Master bool
	// Reply is the server's own answer, whatever a trap made of it.
	Reply remoting.Code
	// Raised is set for a commit above the offset that the server had, if any.
	Raised bool
}

// Journal returns the writes to all servers, in the order in which they were served.
func (c *Cluster) Journal() []Write {
	defer c.lock()()
	return slices.Clone(c.journal)
}

func (c *Cluster) record(x *exchange, reply *remoting.Command) {
	if !x.writes() {
		return
	}
	write := Write{Call: x.Call, At: time.Now(), Raised: x.raised, Reply: remoting.PullNotFound} // Of all writes, only a pull is held.
	if reply != nil {
		write.Reply = reply.Code
	}
	if b := x.server.broker; b != nil {
		write.Master = b.master.Addr() == x.Server
	}
	c.journal = append(c.journal, write)
}

func (c Call) writes() bool {
	switch c.Code {
	case remoting.PullMessage, remoting.LitePullMessage:
		return c.number("sysFlag")&pullCommits != 0
	case remoting.UpdateConsumerOffset, remoting.ResetOffset, remoting.CloneGroupOffset, remoting.SendMessageBack,
		remoting.UpdateTopic, remoting.UpdateTopicList, remoting.DeleteTopicInBroker, remoting.DeleteTopicInNameServer,
		remoting.UpdateGroup, remoting.UpdateGroupList, remoting.DeleteGroup,
		remoting.PutKVConfig, remoting.DeleteKVConfig, wipeWritePerm, addWritePerm, cleanExpiredQueues:
		return true
	default:
		return false
	}
}
