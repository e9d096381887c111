package client

import (
	"fmt"
	"slices"
	"sync"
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

// history is a consumer's events.
type history struct {
	// state also guards the places of a Consumer.
	state  sync.Mutex
	events []Event
}

// Events returns everything that has happened to the consumer, in order.
func (h *history) Events() []Event {
	h.state.Lock()
	defer h.state.Unlock()
	return slices.Clone(h.events)
}

// Got returns every message consumed so far, in order and with repeats.
func (h *history) Got() (messages []Message) {
	for _, e := range h.Events() {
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

// note needs h.state.
func (h *history) note(kind EventKind, x exchange, m Message) {
	h.events = append(h.events, Event{Kind: kind, Asked: x.asked, At: time.Now(), Message: m, From: x.address})
}
