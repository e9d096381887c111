// Package words puts lists into messages, at a bounded length.
package words

import (
	"fmt"
	"slices"
	"strings"
)

// maxNamed bounds each list in a remark, which must fit in a header.
const maxNamed = 200

// List puts a heading before some items, and returns "" for none.
func List[T any](heading string, items []T, describe func(T) string) string {
	if len(items) == 0 {
		return ""
	}
	var parts []string
	for _, item := range items[:min(len(items), maxNamed)] {
		parts = append(parts, describe(item))
	}
	if len(items) > maxNamed {
		parts = append(parts, fmt.Sprintf("and %d more", len(items)-maxNamed))
	}
	return heading + " " + strings.Join(parts, ", ")
}

// Abridge lists the first few names.
func Abridge(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Sentences joins the parts that are not blank.
func Sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
