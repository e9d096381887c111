package rocketmq

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// Search returns the offset of the first message that was stored at or after a time, or the end.
//
// 4.x answers with the nearest message, and with any one of a batch. Asked for the millisecond
// before, it is rarely far off and errs early, so its answer stands if the topic cannot be read.
func (c *Client) Search(ctx context.Context, topic string, queue int32, unixMillis int64) (int64, error) {
	guess, err := c.offset(ctx, request(remoting.SearchOffsetByTimestamp, physical(topic, queue, field("timestamp", unixMillis-1))...))
	if err != nil {
		return 0, err
	}
	found, err := firstFrom(guess, func(offset int64) (reached bool, _ error) {
		switch m, err := c.Message(ctx, topic, queue, offset); {
		case errors.Is(err, ErrExpired):
			return false, nil
		case errors.Is(err, ErrBeyondEnd):
			return true, nil
		case err == nil, errors.Is(err, ErrCompacted):
			return m.StoreMillis >= unixMillis, nil
		default:
			return false, err
		}
	})
	if Refused(err) {
		return guess, nil
	}
	return found, err
}

// firstFrom finds the lowest offset that has reached something, in steps that double from a guess.
func firstFrom(guess int64, reached func(int64) (bool, error)) (int64, error) {
	const unknown = -2
	below, above := int64(unknown), int64(unknown)
	for probe, step := guess, int64(1); below == unknown || above != below+1; step *= 2 {
		hasReached := false
		if probe >= 0 {
			var err error
			if hasReached, err = reached(probe); err != nil {
				return 0, err
			}
		}
		if hasReached {
			above = probe
		} else {
			below = probe
		}
		switch {
		case above == unknown:
			probe += step
		case below == unknown:
			probe = max(-1, probe-step)
		default:
			probe = below + (above-below)/2
		}
	}
	return above, nil
}

// Ages returns, by queue id, how long ago a group's next message was stored, by the broker's
// clock. It covers only the write queues, and is 0 where the group is at the end.
func (c *Client) Ages(ctx context.Context, group, topic string) (map[int32]time.Duration, error) {
	// Where the offset has no message, the broker counts from -1, and so tells its clock.
	const since1970 = 20 * 365 * 24 * 3600 * 1000
	spans, err := fetch[body.TimeSpans](ctx, c, request(remoting.GetConsumeTimeSpan, field("group", group), field("topic", topic)))
	ages := map[int32]time.Duration{}
	for _, span := range spans.Queues {
		switch millis := span.DelayMillis; {
		case millis >= 0 && millis < since1970:
			ages[span.Queue.QueueID] = time.Duration(millis) * time.Millisecond
		case millis > 0 && span.OldestMillis > 0:
			ages[span.Queue.QueueID] = time.Duration(max(0, millis-1-span.OldestMillis)) * time.Millisecond
		}
	}
	return ages, err
}

// Retention returns how long the broker keeps a message. A full disk makes that less than its setting,
// which may be known despite an error.
func (c *Client) Retention(ctx context.Context) (_ time.Duration, known bool, _ error) {
	settings, err := c.Settings(ctx)
	hours, unset := strconv.ParseUint(settings.reservedHours, 10, 20)
	if err != nil || unset != nil {
		return 0, false, err
	}
	retention := time.Duration(hours) * time.Hour
	info, err := fetch[body.Table](ctx, c, request(remoting.GetBrokerRuntimeInfo))
	deleted, _ := strconv.ParseInt(info.Table["commitLogMinOffset"], 10, 64)
	if oldest, _ := strconv.ParseInt(info.Table["earliestMessageTimeStamp"], 10, 64); deleted > 0 && oldest > 0 {
		retention = min(retention, max(0, time.Since(time.UnixMilli(oldest))))
	}
	return retention, true, err
}
