package admin

import (
	"fmt"
	"slices"
	"strings"
)

// maxNamed bounds each list in a remark, which must fit in a header.
const maxNamed = 200

// enumerate returns "" for no items.
func enumerate[T any](heading string, items []T, describe func(T) string) string {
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

// abridge lists the first few names.
func abridge(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// sentences joins the parts that are not blank.
func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

func describeUnreachable(nodes []string) string {
	if len(nodes) == 0 {
		return ""
	}
	return "unreachable nodes: " + strings.Join(nodes, ", ")
}

func onTopic(group, topic string) string {
	if topic == "" {
		return group
	}
	return group + " on " + topic
}
