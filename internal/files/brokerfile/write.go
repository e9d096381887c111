package brokerfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// Write returns consumerOffset.json, topics.json and subscriptionGroup.json, from
// which 4.x and 5.x brokers start. They are standard JSON, sorted, with an entry
// on each line so that two exports can be compared.
func Write(t Tables, unixMillis int64) ([]File, error) {
	version := body.DataVersion{Counter: 1, UnixMillis: unixMillis}
	offsets, topics, groups := newWriter(offsetTable, version), newWriter(topicTable, version), newWriter(groupTable, version)
	queues := map[int]int64{}
	for _, row := range slices.SortedFunc(slices.Values(t.Rows), compareRows) {
		if strings.Contains(row.Topic, "@") {
			return nil, fmt.Errorf("write %s: topic %s has an @ in its name", offsetFile, row.Topic)
		}
		clear(queues)
		for id, offset := range row.Offsets {
			if offset != fsm.NoOffset {
				queues[id] = offset
			}
		}
		offsets.entry(row.Topic+"@"+row.Group, queues)
	}
	for _, topic := range slices.SortedFunc(slices.Values(t.Topics), compareTopics) {
		topics.entry(topic.Name, topic)
	}
	for _, group := range slices.SortedFunc(slices.Values(t.Groups), compareGroups) {
		groups.entry(group.Name, group)
	}
	files := []File{{Name: offsetFile}, {Name: topicFile}, {Name: groupFile}}
	for i, w := range []*writer{offsets, topics, groups} {
		if w.err != nil {
			return nil, fmt.Errorf("write %s: %w", files[i].Name, w.err)
		}
		w.out = append(w.out, "\n\t}\n}\n"...)
		files[i].Data = w.out
	}
	return files, nil
}

// writer lays out one table. Its first error sticks.
type writer struct {
	out     []byte
	entries int
	err     error
}

func newWriter(k kind, version body.DataVersion) *writer {
	w := &writer{}
	w.put("{\n\t\"dataVersion\":", version)
	w.put(",\n\t", k)
	w.out = append(w.out, ":{"...)
	return w
}

func (w *writer) entry(key string, value any) {
	if w.entries++; w.entries > 1 {
		w.out = append(w.out, ',')
	}
	w.put("\n\t\t", key)
	w.put(":", value)
}

func (w *writer) put(lead string, value any) {
	if w.err == nil {
		var text []byte
		text, w.err = fastjson.Marshal(value)
		w.out = append(append(w.out, lead...), text...)
	}
}
