package fsm

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
)

// Moves is stored in binary, row by row, inside its command's JSON. A busy broker yields
// thousands of them with every poll.
type Moves []Move

func (m Move) validate() error {
	return cmp.Or(CheckQueueID("queue", int64(m.Queue)), checkOffsets([]int64{m.Before, m.After}))
}

// MarshalText implements encoding.TextMarshaler.
func (moves Moves) MarshalText() ([]byte, error) {
	var change Change
	for _, m := range moves {
		change.move(m.QueueKey, m.Before, m.After)
	}
	return base64.StdEncoding.AppendEncode(nil, appendRowChanges(nil, change.Rows)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (moves *Moves) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	var change Change
	change.Rows, err = decodeRowChanges(&cursor{rest: data})
	for m := range change.Moves() {
		*moves = append(*moves, m)
	}
	return err
}

func appendRowChanges(dst []byte, rows []RowChange) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(rows)))
	for _, r := range rows {
		dst = appendRowChange(dst, r)
	}
	return dst
}

func appendRowChange(dst []byte, r RowChange) []byte {
	dst = binary.AppendUvarint(appendRowKey(dst, r.RowKey), uint64(len(r.Queues)))
	for i, queue := range r.Queues {
		dst = appendOffset(appendOffset(binary.AppendUvarint(dst, uint64(queue)), r.Before[i]), r.After[i])
	}
	return dst
}

func decodeRowChanges(in *cursor) (rows []RowChange, _ error) {
	var keys keyReader
	var r RowChange // reused, since appendRow copies it
	count := in.count()
	rows = slices.Grow(rows, count)
	for range count {
		r.restart(keys.read(in))
		for range in.count() {
			r.add(int32(min(in.uint(), MaxQueues)), in.offset(), in.offset())
		}
		if len(r.Queues) == 0 || slices.Max(r.Queues) == MaxQueues {
			return nil, fmt.Errorf("%w: a change lists no queue, or one out of range", ErrCorrupt)
		}
		rows = appendRow(rows, r)
	}
	return rows, in.err
}
