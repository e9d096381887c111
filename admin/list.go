package admin

import (
	"maps"
	"slices"

	"github.com/gantrymq/gantry/admin/api"
)

// sortedSet sorts names in place and drops repeats.
func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}

func sortedKeys[V any](table map[string]V) []string { return slices.Sorted(maps.Keys(table)) }

// bounded cuts a list to what a reply may hold.
func bounded[T any](list []T) []T { return list[:min(len(list), api.MaxListed)] }
