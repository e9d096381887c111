package fsm

import (
	"encoding/binary"
	"iter"
)

// Offsets are stored in binary, for size and speed. All other records are JSON.

func tableSection[T any](name string, t table[T]) section {
	return jsonSection(name, t.all(), func(record T) error {
		t.Load(record)
		return nil
	})
}

func jsonSection[T any](name string, records iter.Seq[T], store func(T) error) section {
	return section{
		name:    name,
		records: encodeEach(records, appendJSON[T]),
		load: func(in *cursor) error {
			record, err := decodeStrictly[T](in.bytes())
			if err != nil {
				return err
			}
			return store(record)
		},
	}
}

func offsetSection(name string, t *offsetTable) section {
	var keys keyReader
	return section{
		name: name,
		records: encodeEach(t.all(), func(dst []byte, r row) []byte {
			dst = appendRowKey(dst, r.RowKey)
			dst = binary.AppendUvarint(dst, uint64(len(r.offsets)))
			for _, offset := range r.offsets {
				dst = appendOffset(dst, offset)
			}
			return dst
		}),
		load: func(in *cursor) error {
			key := keys.read(in)
			offsets := make([]int64, in.count())
			for i := range offsets {
				offsets[i] = in.offset()
			}
			t.load(row{RowKey: key, offsets: offsets})
			return in.err
		},
	}
}

func encodeEach[T any](records iter.Seq[T], encode func([]byte, T) []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var buffer []byte
		for record := range records {
			if buffer = encode(buffer[:0], record); !yield(buffer) {
				return
			}
		}
	}
}

func appendRowKey(dst []byte, key RowKey) []byte {
	return appendBytes(appendBytes(appendBytes(dst, key.Group), key.Broker), key.Topic)
}

// keyReader lets the rows that it reads share their names. A group's rows come
// together, while a topic's are scattered.
type keyReader struct {
	last   RowKey
	topics map[string]string
}

func (r *keyReader) read(in *cursor) RowKey {
	r.last = RowKey{Group: in.stringLike(r.last.Group), Broker: in.stringLike(r.last.Broker), Topic: r.topic(in.bytes())}
	return r.last
}

func (r *keyReader) topic(data []byte) string {
	name, seen := r.topics[string(data)]
	if !seen {
		if r.topics == nil {
			r.topics = map[string]string{}
		}
		name = string(data)
		r.topics[name] = name
	}
	return name
}

// ledgerSection stores each change as JSON, followed by its rows.
func ledgerSection(name string, l *ledger) section {
	return section{
		name: name,
		records: encodeEach(l.all(), func(dst []byte, change Change) []byte {
			return appendRowChanges(appendJSON(dst, change), change.Rows)
		}),
		load: func(in *cursor) error {
			change, err := decodeStrictly[Change](in.bytes())
			if err == nil {
				change.Rows, err = decodeRowChanges(in)
			}
			l.put(change)
			return err
		},
	}
}
