package client

import (
	"fmt"
	"slices"
	"time"
)

// EventKind is what happened to a consumer on one queue.
type EventKind string

// The kinds of event. Each says what the event's Offset is.
const (
	// Resumed: it took the queue, and starts here.
	Resumed EventKind = "resumed"
	// Got: it consumed the message here.
	Got EventKind = "got"
	// Moved: code 21, or RESET_CONSUMER_CLIENT_OFFSET, sent it here.
	Moved EventKind = "moved"
	// Steered: a reply without messages made it pull next from here.
	Steered EventKind = "steered"
	// Committed: a commit of this offset was acknowledged.
	Committed EventKind = "committed"
)

// Event is one line of a consumer's record.
type Event struct {
	Kind EventKind
	// Asked is when the request left, and At when its reply had been acted on.
	Asked, At time.Time
	// Message has a Number only in an event of kind Got.
	Message
	// From is the address that answered, or blank if none was asked.
	From string
}

func (e Event) String() string {
	text := fmt.Sprintf("%s %s/%s/%d at %d", e.Kind, e.Queue.Topic, e.Queue.BrokerName, e.Queue.QueueID, e.Offset)
	if e.Kind == Got {
		text += fmt.Sprintf(" #%d", e.Number)
	}
	if e.From != "" {
		text += " from " + e.From
	}
	return text
}

// Events returns everything that has happened to the consumer, in order.
func (c *Consumer) Events() []Event {
	c.state.Lock()
	defer c.state.Unlock()
	return slices.Clone(c.events)
}

// Got returns every message consumed so far, in order and with repeats.
func (c *Consumer) Got() (messages []Message) {
	for _, e := range c.Events() {
		if e.Kind == Got {
			messages = append(messages, e.Message)
		}
	}
	return messages
}

// exchange is a request that has been sent.
type exchange struct {
	asked   time.Time
	address string
}

// note needs c.state.
func (c *Consumer) note(kind EventKind, x exchange, m Message) {
	c.events = append(c.events, Event{Kind: kind, Asked: x.asked, At: time.Now(), Message: m, From: x.address})
}
