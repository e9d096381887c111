package fsm

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"
)

// table is a sorted, copy-on-write set of records. Frozen copies share the
// records, so the slices and maps inside one are replaced, never changed.
type table[T any] struct{ *btree.BTreeG[T] }

func newTable[T any](compare func(a, b T) int) table[T] {
	less := func(a, b T) bool { return compare(a, b) < 0 }
	return table[T]{btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

func (t table[T]) freeze() table[T] { return table[T]{t.Copy()} }

func (t table[T]) all() iter.Seq[T] { return t.Scan }

// span yields the records from first on, for as long as they belong.
func (t table[T]) span(first T, belongs func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		t.Ascend(first, func(record T) bool { return belongs(record) && yield(record) })
	}
}

// deleteAll removes records, which may be a walk over t itself.
func (t table[T]) deleteAll(records iter.Seq[T]) {
	for _, record := range slices.Collect(records) {
		t.Delete(record)
	}
}

// without yields the records whose keys other lacks.
func (t table[T]) without(other table[T]) iter.Seq[T] {
	return filter(t.all(), func(record T) bool {
		_, found := other.Get(record)
		return !found
	})
}

// lastOfEach drops the items whose name comes again later.
func lastOfEach[T any](items []T, name func(T) string) []T {
	last := make(map[string]int, len(items))
	for i, item := range items {
		last[name(item)] = i
	}
	kept := make([]T, 0, len(last))
	for i, item := range items {
		if last[name(item)] == i {
			kept = append(kept, item)
		}
	}
	return kept
}

func filter[T any](records iter.Seq[T], keep func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for record := range records {
			if keep(record) && !yield(record) {
				return
			}
		}
	}
}

// with returns a copy of set that holds item.
func with[T comparable](set []T, item T) []T {
	if slices.Contains(set, item) {
		return set
	}
	return append(slices.Clip(set), item)
}

func last[T any](items []T, most int) []T { return items[max(0, len(items)-most):] }

// sortedCopy drops repeats too. It leaves names alone, since they belong to a command.
func sortedCopy(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
