// Package sorted makes sorted lists of names.
package sorted

import (
	"maps"
	"slices"
)

// Set sorts names in place and drops repeats.
func Set(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

// Keys returns the keys of a table in order.
func Keys[V any](table map[string]V) []string { return slices.Sorted(maps.Keys(table)) }
