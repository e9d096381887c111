package standalone

import (
	"iter"
	"math"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// page is the part of a table that a 5.5 tool asks for. Older ones ask for all.
type page struct {
	first, size int64
	// version is that of the pages so far, as JSON.
	version string
}

func readPage(c *session.Call, firstKey, sizeKey string) page {
	return page{
		first:   c.Header.NumberOr(firstKey, 0, 0, math.MaxInt32),
		size:    c.Header.NumberOr(sizeKey, math.MaxInt32, 1, math.MaxInt32),
		version: c.Fields.Get("dataVersion"),
	}
}

// forVersion starts over if the table has changed since the earlier pages.
func (p page) forVersion(current body.DataVersion) page {
	var known body.DataVersion
	if fastjson.Unmarshal([]byte(p.version), &known) == nil && known != current {
		p.first = 0
	}
	return p
}

// pageOf returns a page of rows and the count of them all. The tool stops when it is
// one row short, so a page takes the next row too if that is the last.
func pageOf[Row any](all iter.Seq[Row], p page) (rows []Row, total int64) {
	for row := range all {
		if total >= p.first && total <= p.first+p.size {
			rows = append(rows, row)
		}
		total++
	}
	if total > p.first+p.size+1 {
		rows = rows[:p.size]
	}
	return rows, total
}

func dataVersion(v fsm.ConfigVersion) body.DataVersion {
	return body.DataVersion{Counter: v.Counter, UnixMillis: v.UnixMillis}
}

// AllTopicConfigs serves GET_ALL_TOPIC_CONFIG.
func (s *Session) AllTopicConfigs(c *session.Call) (*remoting.Command, error) {
	page := readPage(c, "topicSeq", "maxTopicNum")
	state, err := c.View()
	if err != nil {
		return nil, err
	}
	table := body.TopicTable[fsm.TopicConfig]{Version: dataVersion(state.TopicsVersion()), Topics: map[string]fsm.TopicConfig{}}
	topics, total := pageOf(state.Topics(), page.forVersion(table.Version))
	for _, topic := range topics {
		table.Topics[topic.Name] = topic.TopicConfig
	}
	return wire.SuccessWith(table, wire.NumberField("totalTopicNum", total))
}

// AllGroupConfigs serves GET_ALL_SUBSCRIPTIONGROUP_CONFIG.
func (s *Session) AllGroupConfigs(c *session.Call) (*remoting.Command, error) {
	page := readPage(c, "groupSeq", "maxGroupNum")
	state, err := c.View()
	if err != nil {
		return nil, err
	}
	table := body.GroupTable[fsm.GroupConfig]{Version: dataVersion(state.GroupsVersion()), Groups: map[string]fsm.GroupConfig{}}
	groups, total := pageOf(state.Groups(), page.forVersion(table.Version))
	for _, group := range groups {
		table.Groups[group.Name] = group.GroupConfig
	}
	return wire.SuccessWith(table, wire.NumberField("totalGroupNum", total))
}
