package rocketmq

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

const (
	// largeTable is the size from which a table costs a broker more to send than to be asked for its version first.
	largeTable = 200
	// keepTable bounds the harm of a change that leaves the version as it was.
	keepTable = time.Minute
)

// topicTable is the reply to GET_ALL_TOPIC_CONFIG.
type topicTable struct {
	body.TopicTable[fsm.TopicConfig]
	Mappings map[string]struct{} `json:"topicQueueMappingDetailMap"`
}

func (t topicTable) version() fsm.TableVersion { return versionOf(t.Version) }
func (t topicTable) size() int                 { return len(t.Topics) }

// groupTable is the reply to GET_ALL_SUBSCRIPTIONGROUP_CONFIG.
type groupTable struct {
	body.GroupTable[fsm.GroupConfig]
}

func (t groupTable) version() fsm.TableVersion { return versionOf(t.Version) }
func (t groupTable) size() int                 { return len(t.Groups) }

func versionOf(v body.DataVersion) fsm.TableVersion {
	return fsm.TableVersion{Epoch: v.StateVersion, Counter: v.Counter, UnixMillis: v.UnixMillis}
}

// firstTopic and firstGroup ask for a page of one record. A broker before 5.5 may send the whole table.
func firstTopic() *remoting.Command {
	return request(remoting.GetAllTopicConfig, field("topicSeq", "0"), field("maxTopicNum", "1"))
}

func firstGroup() *remoting.Command {
	return request(remoting.GetAllGroupConfig, field("groupSeq", "0"), field("maxGroupNum", "1"))
}

// TopicsVersion asks for as few topics as the broker will send, since no other reply has it.
func (c *Client) TopicsVersion(ctx context.Context) (fsm.TableVersion, error) {
	topics, err := fetch[topicTable](ctx, c, firstTopic())
	return topics.version(), err
}

type configTable interface {
	version() fsm.TableVersion
	size() int
}

// keptTable is the last large table that a connection has brought. Its readers share it.
type keptTable[Table configTable] struct {
	last atomic.Pointer[datedTable[Table]]
}

type datedTable[Table configTable] struct {
	table  Table
	readAt time.Time
}

func (k *keptTable[Table]) read(ctx context.Context, c *Client, firstPage *remoting.Command) (Table, error) {
	if last := k.last.Load(); last != nil && time.Since(last.readAt) < keepTable {
		switch page, err := fetch[Table](ctx, c, firstPage); {
		case err != nil || page.size() > 1:
			return page, err
		case page.version() == last.table.version():
			return last.table, nil
		}
	}
	table, err := fetch[Table](ctx, c, request(firstPage.Code))
	if err == nil && table.size() > largeTable {
		k.last.Store(&datedTable[Table]{table, time.Now()})
	}
	return table, err
}
