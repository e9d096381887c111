package rocketmq

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// Runtime identifies a broker process.
type Runtime struct {
	BootMillis int64
	// Version5 is set from RocketMQ 5.0 on, and Version55 from 5.5.
	Version5, Version55 bool
}

func (c *Client) runtime(ctx context.Context) (Runtime, error) {
	info, err := fetch[body.Table](ctx, c, request(remoting.GetBrokerRuntimeInfo))
	if err != nil {
		return Runtime{}, err
	}
	if node := info.Table["gantryNode"]; node != "" {
		return Runtime{}, fmt.Errorf("%s is Gantry node %.64q, not a broker; attach to the real name servers", c.Address, node)
	}
	// 5.x leaves out the version's number, and gives only its name.
	version := info.Table["brokerVersionDesc"]
	runtime := Runtime{Version5: !strings.HasPrefix(version, "V4_"), Version55: version >= "V5_5" || strings.HasPrefix(version, "HIGHER")}
	if runtime.BootMillis, err = strconv.ParseInt(info.Table["bootTimestamp"], 10, 64); err != nil {
		return runtime, fmt.Errorf("%s does not say when it started: %w", c.Address, err)
	}
	return runtime, nil
}

// Identity asks once per connection: to answer GET_BROKER_RUNTIME_INFO, a 5.x broker walks its whole timer wheel.
func (c *Client) Identity(ctx context.Context) (Runtime, error) {
	select {
	case c.identifying <- struct{}{}:
		defer func() { <-c.identifying }()
	case <-ctx.Done():
		return Runtime{}, ctx.Err()
	}
	if c.identity.BootMillis == 0 {
		runtime, err := c.runtime(ctx)
		if err != nil {
			return Runtime{}, err
		}
		c.identity = runtime
	}
	return c.identity, nil
}

// Tables are a broker's topics, groups and offsets, without those that it keeps for itself.
type Tables struct {
	Topics  map[string]fsm.TopicConfig
	Groups  map[string]fsm.GroupConfig
	Offsets map[fsm.RowKey]fsm.Row
	// TopicTable's version changes even if a topic is recreated as it was.
	fsm.TopicTable
}

// Tables asks for offsets, groups and topics, in that order: an offset's topic is then never missing
// for having been created in between.
func (c *Client) Tables(ctx context.Context, of Name) (Tables, error) {
	offsets, err := fetch[body.OffsetTable](ctx, c, request(remoting.GetAllConsumerOffset))
	if err != nil {
		return Tables{}, err
	}
	groups, err := c.groups.read(ctx, c, firstGroup())
	if err != nil {
		return Tables{}, err
	}
	topics, err := c.topics.read(ctx, c, firstTopic())
	tables := Tables{Topics: map[string]fsm.TopicConfig{}, Groups: map[string]fsm.GroupConfig{}, Offsets: of.rows(offsets)}
	tables.TopicTable = fsm.TopicTable{Version: topics.version(), Static: slices.Sorted(maps.Keys(topics.Mappings))}
	for name, topic := range topics.Topics {
		if topic.Name = name; of.Adopts(name) && min(topic.ReadQueues, topic.WriteQueues) >= 0 && topic.Queues() <= fsm.MaxQueues {
			topic.Attributes = orNil(topic.Attributes)
			tables.Topics[name] = topic
		}
	}
	for name, group := range groups.Groups {
		if group.Name = name; AdoptsGroup(name) {
			group.Attributes = orNil(group.Attributes)
			tables.Groups[name] = group
		}
	}
	return tables, err
}

func orNil(attributes fsm.Attributes) fsm.Attributes {
	if len(attributes) == 0 {
		return nil
	}
	return attributes
}

func (n Name) rows(table body.OffsetTable) map[fsm.RowKey]fsm.Row {
	rows := map[fsm.RowKey]fsm.Row{}
	for key, byQueue := range table.Offsets {
		topic, group, _ := strings.Cut(key, "@")
		row := fsm.Row{RowKey: fsm.RowKey{Group: group, Broker: n.Broker, Topic: topic}}
		for queue, offset := range byQueue {
			if offset >= 0 && queue >= 0 && queue < fsm.MaxQueues {
				for len(row.Offsets) <= int(queue) {
					row.Offsets = append(row.Offsets, fsm.NoOffset)
				}
				row.Offsets[queue] = offset
			}
		}
		if len(row.Offsets) > 0 && n.Adopts(topic) && AdoptsGroup(group) {
			rows[row.RowKey] = row
		}
	}
	return rows
}

// Name is a broker name in its cluster.
type Name struct{ Broker, Cluster string }

// Reserves reports whether a broker of this name keeps a topic for itself.
func (n Name) Reserves(topic string) bool {
	return strings.HasPrefix(topic, "rmq_sys_") || slices.Contains([]string{
		"TBW102", "SCHEDULE_TOPIC_XXXX", "BenchmarkTest", "SELF_TEST_TOPIC", "OFFSET_MOVED_EVENT", "CHECKPOINT_TOPIC",
		"RMQ_SYS_TRANS_HALF_TOPIC", "RMQ_SYS_TRANS_OP_HALF_TOPIC", "RMQ_SYS_TRACE_TOPIC", "TRANS_CHECK_MAX_TIME_TOPIC",
		"RMQ_SYS_ROCKSDB_TRANS_HALF_TOPIC", "RMQ_SYS_ROCKSDB_TRANS_OP_HALF_TOPIC",
		n.Cluster, n.Broker, n.Cluster + "_REPLY_TOPIC",
	}, topic)
}

// Adopts reports whether Gantry keeps a record of a topic.
func (n Name) Adopts(topic string) bool {
	return !n.Reserves(topic) && !IsLite(topic) && fsm.CheckText("topic", topic) == nil
}

// IsLite reports whether a name in the offset table is a lite topic's. Those come and go by the thousand, with no config.
func IsLite(topic string) bool { return strings.HasPrefix(topic, "%LMQ%$") }

// AdoptsGroup is false for the groups that a broker runs itself, and for the offsets that
// it keeps under "group@broadcast".
func AdoptsGroup(group string) bool {
	return fsm.CheckExistingGroup("group", group) == nil && !strings.Contains(group, "@") && !strings.HasPrefix(group, "CID_RMQ_SYS_") && !slices.Contains([]string{
		toolsGroup, "FILTERSRV_CONSUMER", "SELF_TEST_C_GROUP", "SCHEDULE_CONSUMER",
		"CID_ONS-HTTP-PROXY", "CID_ONSAPI_PULL", "CID_ONSAPI_PERMISSION", "CID_ONSAPI_OWNER",
	}, group)
}
