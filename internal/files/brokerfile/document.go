package brokerfile

import (
	"fmt"
	"strings"

	"github.com/gantrymq/gantry/internal/files/textfile"
)

// kind is one of the tables that are imported, under its name in a file.
type kind string

const (
	offsetTable kind = "offsetTable"
	topicTable  kind = "topicConfigTable"
	groupTable  kind = "subscriptionGroupTable"
)

type table struct {
	kind    kind
	entries textfile.Value
}

// document is a file whose syntax is sound and whose tables have been found.
type document struct {
	name     string
	root     textfile.Value
	tables   []table
	warnings []string
	// other says what the file holds, if it is another of a broker's files.
	other string
}

func parse(file File) (*document, error) {
	text, err := textfile.Decode(file.Name, file.Data)
	if err != nil {
		return nil, err
	}
	root, err := text.JSON()
	if err != nil {
		return nil, err
	}
	d := &document{name: file.Name, root: root}
	for key, value := range root.Members() {
		if err := d.recognise(key.Text(), value); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *document) recognise(property string, value textfile.Value) error {
	for _, k := range []kind{offsetTable, topicTable, groupTable} {
		switch {
		case !strings.EqualFold(property, string(k)):
		case !value.IsObject() && !value.IsNull():
			return value.Errorf("%s must be an object, not %.40s", k, value.Compact())
		case k == offsetTable && holdsQueues(value):
			return value.Errorf("this is a client's own file, which names no group; `gantryctl offset reset GROUP --from-file` takes it")
		case k == offsetTable && holdsDelayLevels(value):
			d.other = "the progress of delayed messages"
		default:
			d.tables = append(d.tables, table{kind: k, entries: value})
		}
	}
	switch property {
	case "exportTime":
		d.warnf("exportMetadata -c sums queue counts across masters; if the cluster has several, import one broker's config folder instead")
	case "forbiddenTable":
		d.warnOfEntries(value, "forbiddenTable bars groups from topics, which is not imported")
	case "lmqOffsetTable":
		d.warnOfEntries(value, "the offsets of light message queues are not imported")
	case "topicQueueMappingInfoMap", "topicQueueMappingDetailMap":
		d.other = "static topic mappings"
		d.warnOfEntries(value, "static topic mappings are not imported")
	case "filterDataByTopic":
		d.other = "consumers' filters"
	case "messageRequestModeMap":
		d.other = "the choice of pull or POP"
	case "table":
		d.other = "the progress of ordered POP consumers"
	case "timingCount", "transactionCounts":
		d.other = "metrics"
	}
	return nil
}

// holdsQueues tells a broadcasting client's offsets.json by its first key, which is an object.
func holdsQueues(entries textfile.Value) bool {
	for key := range entries.Members() {
		return strings.HasPrefix(key.Text(), "{")
	}
	return false
}

// holdsDelayLevels tells delayOffset.json, which also has an offsetTable, by its
// keys: they are numbers, and each has a number for a value.
func holdsDelayLevels(entries textfile.Value) bool {
	found := false
	for key, value := range entries.Members() {
		if strings.Trim(key.Text(), "0123456789") != "" || value.IsObject() {
			return false
		}
		found = true
	}
	return found
}

func (d *document) warnf(format string, args ...any) {
	d.warnings = append(d.warnings, d.name+": "+fmt.Sprintf(format, args...))
}

// warnOfEntries names the first few keys that hold something, if any does.
func (d *document) warnOfEntries(entries textfile.Value, warning string) {
	var names []string
	for key, value := range entries.Members() {
		if !value.IsNull() && string(value.Compact()) != "{}" {
			names = append(names, key.Text())
		}
	}
	if len(names) > 0 {
		d.warnf("%s (%s)", warning, abridge(names))
	}
}

func abridge(names []string) string {
	const shown = 8
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

func (d *document) noTable() error {
	if d.other != "" {
		return fmt.Errorf("%s: the file holds %s, not topics, groups or consumer offsets", d.name, d.other)
	}
	return d.root.Errorf("found no %s, %s or %s; expected a broker's %s, %s or %s, or the output of mqadmin exportMetadata",
		offsetTable, topicTable, groupTable, offsetFile, topicFile, groupFile)
}
