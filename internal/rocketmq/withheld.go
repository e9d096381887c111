package rocketmq

import (
	"context"
	"fmt"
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
	// maxLookedThrough bounds what one WithheldFor reads of each of the broker's own queues.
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

// undecided returns the half messages that the broker has yet to find committed or rolled back.
func (c *Client) undecided(ctx context.Context) (body.QueueRange, error) {
	half, err := c.Range(ctx, halfTopic, 0)
	if err != nil || half.Min >= half.Max {
		return body.QueueRange{}, err
	}
	checked, err := c.Committed(ctx, fsm.QueueKey{RowKey: fsm.RowKey{Group: halfGroup, Topic: halfTopic}})
	if Refused(err, remoting.QueryNotFound) {
		err = nil
	}
	half.Min = min(max(half.Min, checked), half.Max)
	return half, err
}

// Withheld counts the messages that a broker has taken and no consumer can see yet: delayed ones, and those of open transactions.
func (c *Client) Withheld(ctx context.Context) (delayed, undecided int64, _ error) {
	d, err := c.delays(ctx)
	if err != nil {
		return 0, 0, err
	}
	delayed = d.timers
	for _, r := range d.levels {
		delayed += r.Max - r.Min
	}
	half, err := c.undecided(ctx)
	return delayed, half.Max - half.Min, err
}

// WithheldFor counts those that are bound for a topic's queues from one id on. It keeps in passed how far each
// of the broker's own queues has none, so that a count which fails for their length gets further the next time.
func (c *Client) WithheldFor(ctx context.Context, topic string, first int32, passed map[fsm.Queue]int64) (count int64, _ error) {
	queues, err := c.withholding(ctx)
	if err != nil {
		return 0, err
	}
	for q, r := range queues {
		const page = 32
		from, found := max(r.Min, passed[q]), false
		for end := min(r.Max, from+maxLookedThrough); from < end; {
			messages, next, err := c.Read(ctx, q.Topic, q.ID, from, page)
			if err != nil {
				return count, err
			}
			for _, m := range messages {
				if isBoundFor(m, topic, first) {
					count, found = count+1, true
				}
			}
			if from = max(next, from+1); !found {
				passed[q] = from
			}
		}
		if from < r.Max && !found {
			return count, fmt.Errorf("%d more are to be looked through in %s", r.Max-from, q.Topic)
		}
	}
	return count, nil
}

// withholding returns the parts of the broker's own queues in which such messages can be.
func (c *Client) withholding(ctx context.Context) (map[fsm.Queue]body.QueueRange, error) {
	d, err := c.delays(ctx)
	queues := map[fsm.Queue]body.QueueRange{}
	for id, r := range d.levels {
		queues[fsm.Queue{Topic: scheduleTopic, ID: id}] = r
	}
	if err == nil && d.timers > 0 {
		queues[fsm.Queue{Topic: timerTopic}], err = c.Range(ctx, timerTopic, 0)
	}
	if err == nil {
		queues[fsm.Queue{Topic: halfTopic}], err = c.undecided(ctx)
	}
	return queues, err
}

func isBoundFor(m record.Record, topic string, first int32) bool {
	id, _ := strconv.ParseInt(m.Property("REAL_QID"), 10, 32)
	due, notTimed := strconv.ParseInt(m.Property("TIMER_OUT_MS"), 10, 64)
	// A minute is for the difference between two clocks.
	return m.Property("REAL_TOPIC") == topic && int32(id) >= first && (notTimed != nil || time.Since(time.UnixMilli(due)) < time.Minute)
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
