package fsm

import (
	"hash/maphash"
	"iter"
	"slices"
)

// offsetTable changes a row's offsets in place if it was made in this generation,
// since no frozen copy can see it. Any other row is copied first.
type offsetTable struct {
	rows       table[*row]
	generation uint64

	// shortcuts find a row by the hash of its key, which spares a commit the cache
	// misses of a search. Where keys collide, and in a frozen copy, rows is searched.
	shortcuts map[uint64]*row
	seed      maphash.Seed
}

func newOffsetTable() offsetTable {
	return offsetTable{rows: newTable(func(a, b *row) int { return a.compare(b.RowKey) }), seed: maphash.MakeSeed()}
}

func (t *offsetTable) freeze() offsetTable {
	t.generation++
	return offsetTable{rows: t.rows.freeze(), seed: t.seed}
}

func (t *offsetTable) hash(key RowKey) uint64 { return maphash.Comparable(t.seed, key) }

// row returns one without offsets if there is none.
func (t *offsetTable) row(key RowKey) row {
	if r := t.shortcuts[t.hash(key)]; r != nil && r.RowKey == key {
		return *r
	}
	if r, ok := t.rows.Get(&row{RowKey: key}); ok {
		return *r
	}
	return row{RowKey: key}
}

func (t *offsetTable) set(r row) {
	t.rows.Set(&r)
	t.addShortcut(&r)
}

// load is set, but faster for rows that come in order.
func (t *offsetTable) load(r row) {
	t.rows.Load(&r)
	t.addShortcut(&r)
}

func (t *offsetTable) addShortcut(r *row) {
	if t.shortcuts == nil {
		t.shortcuts = map[uint64]*row{}
	}
	t.shortcuts[t.hash(r.RowKey)] = r
}

func (t *offsetTable) delete(key RowKey) {
	t.rows.Delete(&row{RowKey: key})
	delete(t.shortcuts, t.hash(key))
}

// put stores an offset in r, which must be t's current row for its key.
func (t *offsetTable) put(r *row, queue int32, offset int64) {
	if r.generation != t.generation || int(queue) >= len(r.offsets) {
		if r.generation != t.generation {
			r.offsets, r.generation = slices.Clone(r.offsets), t.generation
		}
		r.offsets = reaching(r.offsets, queue)
		t.set(*r)
	}
	r.offsets[queue] = offset
}

func (t *offsetTable) all() iter.Seq[row] { return copies(t.rows.all()) }

func (t *offsetTable) ofGroup(group string) iter.Seq[row] {
	return copies(t.rows.span(&row{RowKey: RowKey{Group: group}}, func(r *row) bool { return r.Group == group }))
}

func copies(rows iter.Seq[*row]) iter.Seq[row] {
	return func(yield func(row) bool) {
		rows(func(r *row) bool { return yield(*r) })
	}
}

// changedSince yields in order the rows in which one frozen table differs from an
// earlier one. A row that has gone comes without offsets.
func (t *offsetTable) changedSince(earlier *offsetTable) iter.Seq[*row] {
	return func(yield func(*row) bool) {
		now, then := t.rows.Iter(), earlier.rows.Iter()
		defer now.Release()
		defer then.Release()
		for hasNow, hasThen := now.First(), then.First(); hasNow || hasThen; {
			var r *row
			var before []int64
			switch {
			case !hasThen || hasNow && now.Item().compare(then.Item().RowKey) < 0:
				r = now.Item()
				hasNow = now.Next()
			case !hasNow || now.Item().RowKey != then.Item().RowKey:
				r, before = &row{RowKey: then.Item().RowKey}, then.Item().offsets
				hasThen = then.Next()
			default:
				r, before = now.Item(), then.Item().offsets
				hasNow, hasThen = now.Next(), then.Next()
			}
			if !slices.Equal(r.offsets, before) && !yield(r) {
				return
			}
		}
	}
}
