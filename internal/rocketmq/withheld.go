package rocketmq

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/record"
)

const (
	scheduleTopic, timerTopic = "SCHEDULE_TOPIC_XXXX", "rmq_sys_wheel_timer"
	halfTopic, halfGroup      = "RMQ_SYS_TRANS_HALF_TOPIC", "CID_RMQ_SYS_TRANS"
	// maxLookedThrough bounds what DelayedFor reads of each of the broker's queues of delayed messages.
	maxLookedThrough = 100000
)

// delays is what a broker has yet to put in its queues.
type delays struct {
	// levels go by queue id of scheduleTopic.
	levels map[int32]body.QueueRange
	// timers include a POP group's messages in flight.
	timers int64
}

func (c *Client) delays(ctx context.Context) (delays, error) {
	info, err := fetch[body.Table](ctx, c, request(remoting.GetBrokerRuntimeInfo))
	number := func(text string) int64 {
		n, _ := strconv.ParseInt(text, 10, 64) // 4.x has no timers.
		return max(0, n)
	}
	d := delays{levels: map[int32]body.QueueRange{}, timers: number(info.Table["timerCongestNum"]) + number(info.Table["timerOffsetBehind"])}
	if err != nil {
		return d, err
	}
	// The broker lists a level only once it has delivered from it.
	ranges, err := c.Ranges(ctx, scheduleTopic, 0)
	for id, r := range ranges {
		done, _, _ := strings.Cut(info.Table["scheduleMessageOffset_"+strconv.Itoa(id+1)], ",")
		if r.Min = max(r.Min, number(done)); r.Min < r.Max {
			d.levels[int32(id)] = r
		}
	}
	return d, err
}

// Withheld counts the messages that a broker has taken and no consumer can see yet: delayed ones, and those of open transactions.
func (c *Client) Withheld(ctx context.Context) (delayed, undecided int64, _ error) {
	d, err := c.delays(ctx)
	delayed = d.timers
	for _, r := range d.levels {
		delayed += r.Max - r.Min
	}
	var half body.QueueRange
	if err == nil {
		half, err = c.Range(ctx, halfTopic, 0)
	}
	if err != nil || half.Min >= half.Max {
		return delayed, 0, err
	}
	checked, err := c.Committed(ctx, fsm.QueueKey{RowKey: fsm.RowKey{Group: halfGroup, Topic: halfTopic}})
	if Refused(err, remoting.QueryNotFound) {
		err = nil
	}
	return delayed, max(0, half.Max-max(half.Min, checked)), err
}

// DelayedFor counts the delayed messages that are bound for a topic's queues from one id on.
func (c *Client) DelayedFor(ctx context.Context, topic string, first int32) (count int64, _ error) {
	d, err := c.delays(ctx)
	bound := func(m record.Record) {
		id, _ := strconv.ParseInt(m.Property("REAL_QID"), 10, 32)
		due, notTimed := strconv.ParseInt(m.Property("TIMER_OUT_MS"), 10, 64)
		// A minute is for the difference between two clocks.
		if m.Property("REAL_TOPIC") == topic && int32(id) >= first && (notTimed != nil || time.Since(time.UnixMilli(due)) < time.Minute) {
			count++
		}
	}
	for id, r := range d.levels {
		if err == nil {
			err = c.lookThrough(ctx, scheduleTopic, id, r, bound)
		}
	}
	if err != nil || d.timers == 0 {
		return count, err
	}
	r, err := c.Range(ctx, timerTopic, 0)
	if err == nil {
		err = c.lookThrough(ctx, timerTopic, 0, r, bound)
	}
	return count, err
}

func (c *Client) lookThrough(ctx context.Context, topic string, queue int32, r body.QueueRange, visit func(record.Record)) error {
	const page = 32
	for from := max(r.Min, r.Max-maxLookedThrough); from < r.Max; {
		messages, next, err := c.Read(ctx, topic, queue, from, page)
		if err != nil || next <= from {
			return err
		}
		for _, m := range messages {
			visit(m)
		}
		from = next
	}
	return nil
}

// Traits reports whether a broker runs 5.x, and whether it creates a group again that is deleted without its offsets.
func (c *Client) Traits(ctx context.Context) (version5, recreatesGroups bool, _ error) {
	runtime, err := c.Identity(ctx)
	if err != nil {
		return false, false, err
	}
	settings, err := c.Settings(ctx)
	return runtime.Version5, runtime.Version55 && settings.createsGroups, err
}
