package rocketmq

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// ForbiddenTopics returns those that a group may not pull, sorted. A 4.x broker has none.
func (c *Client) ForbiddenTopics(ctx context.Context, group string) (topics []string, _ error) {
	const permRead = 4
	table, err := fetch[body.ForbiddenTable](ctx, c, request(remoting.GetAllGroupConfig))
	for topic, forbidden := range table.Groups[group] {
		if forbidden&permRead != 0 {
			topics = append(topics, topic)
		}
	}
	slices.Sort(topics)
	return topics, err
}

// Forbid bars a group from one topic, or lifts that. A broker lifts all of the group's
// with it, so the others are forbidden again.
func (c *Client) Forbid(ctx context.Context, group, topic string, forbidden bool) error {
	write := func(topic string, readable bool) error {
		return c.do(ctx, request(remoting.UpdateGroupForbidden, field("group", group), field("topic", topic), field("readable", readable)))
	}
	if forbidden {
		return write(topic, false)
	}
	topics, err := c.ForbiddenTopics(ctx, group)
	if err != nil || !slices.Contains(topics, topic) {
		return err
	}
	others := slices.DeleteFunc(topics, func(other string) bool { return other == topic })
	lifting := write(topic, true)
	for i, other := range others {
		if err := write(other, false); err != nil {
			return fmt.Errorf("group %s may now read %q too, which must be forbidden again: %w", group, others[i:], err)
		}
	}
	return lifting
}

// RequestMode returns the one that was set for a group and a topic, or else the broker's default.
func (c *Client) RequestMode(ctx context.Context, group, topic string) (fsm.RequestMode, error) {
	table, err := fetch[body.RequestModes](ctx, c, request(remoting.GetAllRequestModes))
	if err != nil {
		return fsm.RequestMode{}, err
	}
	if set, found := table.Topics[topic][group]; found {
		return fsm.NewRequestMode(set.Mode, set.SharedQueues)
	}
	settings, err := c.Settings(ctx)
	if err != nil || settings.requestMode != "POP" {
		return fsm.RequestMode{}, err
	}
	shared, err := strconv.ParseInt(settings.sharedQueues, 10, 32)
	return fsm.RequestMode{Pop: true, SharedQueues: int32(shared)}, err
}

// SetRequestMode sets one. No request removes it again.
func (c *Client) SetRequestMode(ctx context.Context, group, topic string, mode fsm.RequestMode) error {
	data, err := fastjson.Marshal(body.RequestMode{Topic: topic, Group: group, Mode: mode.Name(), SharedQueues: mode.SharedQueues})
	if err != nil {
		return err
	}
	return c.do(ctx, &remoting.Command{Code: remoting.SetRequestMode, Body: data})
}

// DropOffsets removes all of a group's. A broker does that only with the group, so the rest of it is put back.
func (c *Client) DropOffsets(ctx context.Context, group fsm.GroupConfig) error {
	forbidden, err := c.ForbiddenTopics(ctx, group.Name)
	if err == nil {
		err = c.DeleteGroup(ctx, group.Name, true)
	}
	for _, topic := range forbidden {
		if err == nil {
			err = c.Forbid(ctx, group.Name, topic, true)
		}
	}
	if err != nil {
		return err
	}
	return c.PutGroup(ctx, group, nil)
}
