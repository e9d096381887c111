package brokerfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/textfile"
)

// maxQueuesInAll bounds memory: a row of a few bytes that names a high queue id
// takes 8 bytes for each queue below it.
const maxQueuesInAll = 32 << 20

// unlisted marks a queue that its row has not named yet.
const unlisted = fsm.NoOffset - 1

func (r *reader) readRow(e entry) (Row, error) {
	key := strings.Clone(e.key.Text())
	topic, group, _ := strings.Cut(key, "@")
	if err := cmp.Or(fsm.CheckText("its topic", topic), fsm.CheckText("its group", group)); err != nil {
		return Row{}, e.key.Errorf("the key %.300q must be topic@group, but %w", key, err)
	}
	queues, err := e.queues()
	if err != nil {
		return Row{}, err
	}
	var offsets []int64
	for id, value := range queues.Members() {
		if offsets, err = putOffset(offsets, id.Text(), value.Text()); err != nil {
			if e.hasReference() {
				id = e.value
			}
			return Row{}, id.Errorf("%s: %w", key, err)
		}
	}
	if r.queues += len(offsets); r.queues > maxQueuesInAll {
		return Row{}, e.key.Errorf("with this row the import spans more than %d queues", maxQueuesInAll)
	}
	return Row{Group: group, Topic: topic, Offsets: closeGaps(offsets)}, nil
}

// queues returns the object that maps a row's queue ids to offsets.
func (e entry) queues() (textfile.Value, error) {
	if !e.hasReference() {
		return e.value, nil
	}
	source, err := e.source(offsetTable)
	if err != nil {
		return e.value, err
	}
	queues, err := (&textfile.File{Text: string(source)}).JSON()
	if err != nil || !queues.IsObject() {
		return e.value, e.value.Errorf("this reference does not lead to a row of offsets")
	}
	return queues, nil
}

func putOffset(offsets []int64, idText, offsetText string) ([]int64, error) {
	id, err := strconv.Atoi(idText)
	if err != nil || id < 0 || id >= fsm.MaxQueues {
		return nil, fmt.Errorf("the queue id %.40q must be a whole number from 0 to %d", idText, fsm.MaxQueues-1)
	}
	offset, err := strconv.ParseInt(offsetText, 10, 64)
	if err != nil || offset < fsm.NoOffset {
		return nil, fmt.Errorf("queue %d has the offset %.40q; it must be a whole number of 63 bits in plain digits, or -1 for none", id, offsetText)
	}
	for len(offsets) <= id {
		offsets = append(offsets, unlisted)
	}
	if offsets[id] != unlisted && offsets[id] != offset {
		return nil, fmt.Errorf("queue %d is ambiguous: it is given both %d and %d", id, offsets[id], offset)
	}
	offsets[id] = offset
	return offsets, nil
}

// closeGaps gives unlisted queues no offset, and drops those at the end.
func closeGaps(offsets []int64) []int64 {
	end := 0
	for id, offset := range offsets {
		if offsets[id] = max(offset, fsm.NoOffset); offset > fsm.NoOffset {
			end = id + 1
		}
	}
	if end == 0 {
		return nil
	}
	return slices.Clip(offsets[:end])
}
