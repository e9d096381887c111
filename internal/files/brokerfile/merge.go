package brokerfile

import (
	"reflect"
	"slices"

	"github.com/gantrymq/gantry/internal/files/textfile"
)

// merged is a table that remembers where each entry was first seen.
type merged[T any] struct {
	items []T
	keys  []textfile.Value // Beside items.
	index map[string]int
}

// reserve must precede add.
func (m *merged[T]) reserve(count int) {
	m.items, m.keys = slices.Grow(m.items, count), slices.Grow(m.keys, count)
	if len(m.index) == 0 {
		m.index = make(map[string]int, count)
	}
}

func (m *merged[T]) add(noun string, e entry, read func(entry) (T, error)) error {
	item, err := read(e)
	if err != nil {
		return err
	}
	name := e.key.Text()
	first, repeated := m.index[name]
	if !repeated {
		m.index[name] = len(m.items)
		m.items, m.keys = append(m.items, item), append(m.keys, e.key)
	} else if !reflect.DeepEqual(m.items[first], item) {
		return e.key.Errorf("%s %s is ambiguous: it differs from the one in %s; keep only one of them", noun, name, m.keys[first].Place())
	}
	return nil
}

// sorted ends the use of m.
func (m *merged[T]) sorted(compare func(a, b T) int) []T {
	if len(m.items) == 0 {
		return nil
	}
	slices.SortFunc(m.items, compare)
	return m.items
}
