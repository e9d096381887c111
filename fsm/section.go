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

func encodeEach[T any](records iter.Seq[T], encode func([]byte, T) []byte) iter.Seq[record] {
	return func(yield func(record) bool) {
		var buffer []byte
		for value := range records {
			if buffer = encode(buffer[:0], value); !yield(record{data: buffer}) {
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
		records: func(yield func(record) bool) {
			var r record
			for change := range l.all() {
				if r = changeRecord(r.data[:0], change); !yield(r) {
					return
				}
			}
		},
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

// changeRecord encodes a block's worth of rows at once, and any others as they are
// written: an import is as large as the table.
func changeRecord(dst []byte, change Change) record {
	data, rest := fillBlock(binary.AppendUvarint(appendJSON(dst, change), uint64(len(change.Rows))), change.Rows)
	if len(rest) == 0 {
		return record{data: data}
	}
	return record{data: data, more: func(yield func([]byte) bool) {
		var part []byte
		for rows := rest; len(rows) > 0; {
			if part, rows = fillBlock(part[:0], rows); !yield(part) {
				return
			}
		}
	}}
}

func fillBlock(dst []byte, rows []RowChange) (_ []byte, rest []RowChange) {
	for ; len(rows) > 0 && len(dst) < blockSize; rows = rows[1:] {
		dst = appendRowChange(dst, rows[0])
	}
	return dst, rows
}
