package doctor

import (
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/body"
)

// Risk is what GET_CONSUMER_RUNNING_INFO may do to a client. Java 5 looks up any offset that it lacks
// while it answers, and needs another of its callback threads, one for each core, to read the reply.
// Without one it stands still for 5 s, and then drops its connection.
type Risk int

const (
	// Harmless means that the client looks nothing up.
	Harmless Risk = iota
	// OneAtATime means that it may, but could be stuck on a queue's first message, and so must be asked.
	OneAtATime
	// DoNotAsk means that it may, because of an empty queue. A push consumer has that offset within 20 s.
	DoNotAsk
)

// RiskOf goes by the stored offsets, since a client commits each one that it has.
func RiskOf(state *fsm.State, member channels.Member) (risk Risk) {
	if member.Language != "JAVA" || member.Version < body.FirstVersion5 || member.Mode.MessageModel == body.Broadcasting {
		return Harmless
	}
	for _, name := range (channels.Members{member}).Topics() {
		for topic := range state.TopicsNamed(name) {
			for id := range topic.ReadQueues {
				switch {
				case !topic.Readable(), state.Offset(fsm.NewQueueKey(topic.Broker, member.Group.Name, name, id)) != fsm.NoOffset:
				case state.QueueEnd(topic.Broker, name, id) == 0:
					return DoNotAsk
				default:
					risk = OneAtATime
				}
			}
		}
	}
	return risk
}
