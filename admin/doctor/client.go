package doctor

import (
	"slices"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/remoting/body"
)

// Client is a member with what it said.
type Client struct {
	channels.Member
	Connections []Connection
	// Offsets is its answer to GET_CONSUMER_STATUS_FROM_CLIENT, if it GaveOffsets.
	Offsets     []api.QueueOffset
	GaveOffsets bool
}

// Connection is one channel with its answer to GET_CONSUMER_RUNNING_INFO.
type Connection struct {
	*channels.Channel
	Info *body.RunningInfo // nil if there was no usable answer
	// Missed says why there was no answer at all.
	Missed string
}

// Claim is a client's word that it consumes a queue, or has just dropped it.
type Claim struct {
	ClientID, Language string
	Direct, Orderly    bool
	// Detailed is false if the client gave only its offset.
	Detailed bool
	// Uptime is by the client's own clock, and 0 if unknown.
	Uptime time.Duration
	body.QueueInfo
}

// Detailed reports whether the client said what it holds, and not only its offsets.
func (c Client) Detailed() bool {
	return slices.ContainsFunc(c.Connections, func(c Connection) bool { return c.Info != nil })
}

// Silent reports whether the client was asked, and gave no answer at all.
func (c Client) Silent() bool {
	return !c.Proxied() && !c.GaveOffsets && !slices.ContainsFunc(c.Connections, func(c Connection) bool { return c.Missed == "" })
}

// Claims returns the client's.
func (c Client) Claims() map[body.MessageQueue]Claim {
	claims := map[body.MessageQueue]Claim{}
	for _, connection := range c.Connections {
		if connection.Info == nil {
			continue
		}
		properties := connection.Info.Properties
		for queue, info := range connection.Info.Queues {
			claim := Claim{ClientID: c.ClientID, Language: c.Language, Direct: c.Direct(), Orderly: properties.Orderly == "true", Detailed: true, QueueInfo: info}
			if started, err := strconv.ParseInt(properties.StartMillis, 10, 64); err == nil && started > 0 {
				claim.Uptime = time.Duration(max(0, info.LastPullMillis-started)) * time.Millisecond
			}
			claims[queue] = claim
		}
	}
	if len(claims) == 0 {
		for _, o := range c.Offsets {
			claims[body.MessageQueue{BrokerName: o.Broker, Topic: o.Topic, QueueID: o.ID}] = Claim{ClientID: c.ClientID, Direct: c.Direct(), QueueInfo: body.QueueInfo{Offset: o.Offset}}
		}
	}
	return claims
}

// Held returns the oldest message that the client has fetched and not finished.
func (c Claim) Held() (offset int64, holds bool) {
	if c.Working > 0 {
		return c.WorkingMin, true
	}
	return c.BufferedMin, c.Buffered > 0
}

// Consumed is what a client has finished in a queue: all below Upto, and those from From up to To.
type Consumed struct{ Upto, From, To int64 }

// Consumed is an estimate, since a client tells only which messages it still holds. Those are taken to
// be the oldest and the newest. One that is stuck while it holds less than a batch has pulled on to the end.
func (c Claim) Consumed(q lag.Queue, stuck bool) Consumed {
	const batch = 32
	done := Consumed{Upto: max(q.Offset, c.Offset)}
	if c.Orderly || c.Buffered == 0 {
		return done
	}
	fetched := c.BufferedMax + 1
	if stuck && c.Buffered < batch && c.Offset == q.Offset {
		fetched = max(fetched, q.End)
	}
	done.From, done.To = c.BufferedMin+1, fetched-c.Buffered+1
	return done
}

// MovingTo counts the messages that the client would get again, and those that it would never finish.
func (c Consumed) MovingTo(offset int64) (replayed, skipped int64) {
	from := max(c.From, c.Upto)
	return max(0, c.Upto-offset) + max(0, c.To-max(from, offset)), max(0, offset-c.Upto) - max(0, min(c.To, offset)-from)
}
