package brokerfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// Write returns consumerOffset.json, topics.json and subscriptionGroup.json, from
// which 4.x and 5.x brokers start. They are standard JSON, sorted, with an entry
// on each line, and the same tables always give the same bytes.
func Write(t Tables, only api.Only) (files []File, _ error) {
	offsets, topics, groups := newWriter(offsetTable), newWriter(topicTable), newWriter(groupTable)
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
	for _, file := range []struct {
		table api.Table
		name  string
		*writer
	}{{api.TableOffsets, offsetFile, offsets}, {api.TableTopics, topicFile, topics}, {api.TableGroups, groupFile, groups}} {
		if file.err != nil {
			return nil, fmt.Errorf("write %s: %w", file.name, file.err)
		}
		if only.Has(file.table) {
			files = append(files, File{Name: file.name, Data: append(file.out, "\n\t}\n}\n"...)})
		}
	}
	return files, nil
}

// writer lays out one table. Its first error sticks.
type writer struct {
	out     []byte
	entries int
	err     error
}

// dataVersion has no timestamp. A broker then takes the time at which it loads the file, so its
// slaves see a new version. One that uses RocksDB ignores a file whose counter is 0.
const dataVersion = `"dataVersion":{"counter":1,"stateVersion":0}`

func newWriter(k kind) *writer {
	w := &writer{out: []byte("{\n\t" + dataVersion)}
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
