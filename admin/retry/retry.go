// Package retry puts a message before one group alone, by way of that group's retry topic.
//
// Which topic that is depends on how the group consumes. Start with [RouteOf].
package retry

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/deadletter"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/record"
)

// Master is one connection to a broker.
type Master interface {
	deadletter.Reader
	// Retry copies a message that Read returned to a group's plain retry topic. Resend copies it to any.
	Retry(_ context.Context, group string, _ record.Record) error
	Resend(_ context.Context, retryTopic, originTopic string, _ record.Record) error
	// Originals returns the messages of a topic that a retry may be of, if the broker can find any.
	Originals(_ context.Context, topic string, retry record.Record) ([]record.Record, error)
	LongestDelay(context.Context) (time.Duration, error)
	// CheckPOPResend names a setting that keeps Resend from reaching a POP group.
	CheckPOPResend(_ context.Context, needsGroup bool) error
}

// Route is the way to one group on one broker name.
type Route struct {
	Broker, Group string
	POP           bool
}

// RouteOf refuses a group that reads no retry topic. One that has yet to consume is taken to be like
// another, unless like is blank.
func RouteOf(state *fsm.State, broker, group, like string, members channels.Members) (Route, error) {
	config, exists := state.Group(broker, group)
	if !exists {
		config, _ = state.Group(broker, like)
	}
	_, pulled := state.Topic(broker, fsm.RetryTopic(group))
	switch route := (Route{Broker: broker, Group: group, POP: state.PopsLike(broker, group, like)}); {
	case config.Orderly && (route.POP || !pulled && len(members) == 0):
		return route, &fsm.Refusal{Message: fmt.Sprintf("group %s is FIFO (consumeMessageOrderly), and so reads no retry topic", group)}
	case !route.POP && len(members) > 0 && !slices.ContainsFunc(members, readsRetries):
		return route, &fsm.Refusal{Message: fmt.Sprintf("the consumers of group %s pull or broadcast, and so do not read topic %s", group, fsm.RetryTopic(group))}
	default:
		return route, nil
	}
}

func readsRetries(m channels.Member) bool {
	return m.Mode.MessageModel != body.Broadcasting && len(channels.Members{m}.Subscribing(fsm.RetryTopic(m.Group.Name))) > 0
}

// NeverRead reports whether a group has run, and has no offset on its plain retry topic. It may then have only pull consumers.
func NeverRead(state *fsm.State, group string) bool {
	topics := state.TopicsWithOffsets(group)
	return len(topics) > 0 && !slices.Contains(topics, fsm.RetryTopic(group))
}

// Check refuses a route on which retries of some topics would not arrive.
func (r Route) Check(ctx context.Context, state *fsm.State, master Master, topics []string) error {
	if !r.POP {
		return deadletter.CheckDeliverable(state, r.Broker, r.Group)
	}
	return master.CheckPOPResend(ctx, slices.ContainsFunc(topics, func(topic string) bool {
		_, exists := state.Group(r.Broker, r.StandIn(topic))
		return !exists
	}))
}

// StandIn is the group that a broker takes a POP retry topic to belong to, and creates with the first copy.
func (r Route) StandIn(topic string) string {
	group, _ := fsm.RetryGroup(fsm.POPRetryTopics(r.Group, topic)[0])
	return group
}

// Send copies a retry or a dead letter of a message that was first sent to a topic.
func (r Route) Send(ctx context.Context, master Master, topic string, m record.Record) error {
	switch {
	case r.POP:
		return master.Resend(ctx, fsm.POPRetryTopics(r.Group, topic)[0], topic, m)
	case m.OriginTopic() != topic: // The consumer would see a POP retry topic's name.
		return master.Resend(ctx, fsm.RetryTopic(r.Group), topic, m)
	default:
		return master.Retry(ctx, r.Group, m)
	}
}
