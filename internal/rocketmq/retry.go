package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/record"
)

// Park copies a message that was read on this connection to a group's dead letters.
func (c *Client) Park(ctx context.Context, group string, m record.Record) error {
	return c.sendBack(ctx, group, m, -1)
}

// Retry copies it to the group's retry topic, after the shortest delay.
func (c *Client) Retry(ctx context.Context, group string, m record.Record) error {
	return c.sendBack(ctx, group, m, 1)
}

// sendBack reports success, and stores nothing, for a group without retry queues.
func (c *Client) sendBack(ctx context.Context, group string, m record.Record, delayLevel int32) error {
	return c.do(ctx, request(remoting.SendMessageBack, field("group", group), field("offset", m.CommitLogOffset), field("delayLevel", delayLevel),
		field("maxReconsumeTimes", m.ReconsumeTimes+1), field("originTopic", m.OriginTopic()), field("unitMode", false)))
}

// Resend sends a copy of a message to queue 0 of a retry topic, with its id, keys and count of attempts.
// It is for where Retry cannot reach.
func (c *Client) Resend(ctx context.Context, retryTopic, originTopic string, m record.Record) error {
	const compression = 0x701
	properties := "RETRY_TOPIC\x01" + originTopic + "\x02"
	for name, value := range m.Properties() {
		if !steersStorage(name) {
			properties += name + "\x01" + value + "\x02"
		}
	}
	send := request(remoting.SendMessage, field("producerGroup", "gantry"), field("topic", retryTopic), field("queueId", "0"),
		field("defaultTopic", "TBW102"), field("defaultTopicQueueNums", "1"), field("sysFlag", int32(m.SysFlag&compression)), field("flag", m.Flag),
		field("bornTimestamp", m.BornMillis), field("properties", properties), field("unitMode", false), field("batch", false),
		field("reconsumeTimes", m.ReconsumeTimes), field("maxReconsumeTimes", m.ReconsumeTimes+1))
	send.Body = m.Body
	if err := c.do(ctx, send); !Refused(err, remoting.FlushDiskTimeout, remoting.SlaveNotAvailable, remoting.FlushSlaveTimeout) {
		return err
	}
	return nil // The master has it, which is all that Retry waits for too.
}

// steersStorage reports whether a property would delay a copy, divert it, or tie it to an earlier delivery.
func steersStorage(property string) bool {
	return strings.HasPrefix(property, "TIMER_") || strings.HasPrefix(property, "INNER_") || slices.Contains([]string{
		"DELAY", "TRAN_MSG", "REAL_TOPIC", "REAL_QID", "RETRY_TOPIC", "POP_CK", "POP_CK_OFFSET", "ORIGIN_GROUP", "WAIT", "__CRC32#",
	}, property)
}

// CheckPOPResend names a setting that keeps Resend from reaching a POP group. The broker takes all
// after %RETRY% for a group's name, and needsGroup says that it lacks that group.
func (c *Client) CheckPOPResend(ctx context.Context, needsGroup bool) error {
	switch settings, err := c.Settings(ctx); {
	case err != nil:
		return err
	case !settings.readsRetryTopicV1:
		return fmt.Errorf("broker %s has enableRetryTopicV2 on and retrieveMessageFromPopRetryTopicV1 off, so it reads no POP retry topic that can be sent to", settings.Broker)
	case needsGroup && !settings.createsGroups:
		return fmt.Errorf("broker %s has autoCreateSubscriptionGroup off, so it takes a copy for a POP group only once a group named GROUP_TOPIC exists", settings.Broker)
	default:
		return nil
	}
}

// LongestDelay returns the longest of the broker's delay levels, and so of a retry.
func (c *Client) LongestDelay(ctx context.Context) (longest time.Duration, _ error) {
	settings, err := c.Settings(ctx)
	units := map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}
	for level := range strings.FieldsSeq(settings.delayLevels) {
		count, _ := strconv.ParseUint(level[:len(level)-1], 10, 16)
		longest = max(longest, time.Duration(count)*units[level[len(level)-1]])
	}
	if longest == 0 {
		return 0, cmp.Or(err, errors.New("the broker gives no messageDelayLevel"))
	}
	return longest, nil
}

// Originals returns the messages of a topic that a retry may be of. A send-back names the original's
// place in the commit log. A POP retry does not, and is looked up in the index by its id.
func (c *Client) Originals(ctx context.Context, topic string, retry record.Record) ([]record.Record, error) {
	const mostFound int32 = 32
	var lookups []*remoting.Command
	if position, named := retry.OriginPosition(); named {
		lookups = append(lookups, request(remoting.ViewMessage, field("topic", topic), field("offset", position)))
	}
	lookups = append(lookups, request(remoting.QueryMessage, field("topic", topic), field("key", retry.ID()), field("maxNum", mostFound),
		field("beginTimestamp", "0"), field("endTimestamp", int64(math.MaxInt64)), field("_UNIQUE_KEY_QUERY", true)))
	for _, lookup := range lookups {
		reply, err := c.call(ctx, lookup)
		if Refused(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		found, _ := record.ReadAll(reply.Body) // A position from another broker can lead anywhere.
		if found = slices.DeleteFunc(found, func(m record.Record) bool { return m.Topic != topic || m.ID() != retry.ID() }); len(found) > 0 {
			return found, nil
		}
	}
	return nil, nil
}
