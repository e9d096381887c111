package brokerfile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/textfile"
	"github.com/gantrymq/gantry/internal/sorted"
)

// maxEntries bounds memory, since an entry can take far more of it than of a file.
const maxEntries = 2_000_000

// Read merges the tables of files from RocketMQ 3.x to 5.x. Topics and groups
// are sorted by name, and rows by group and then topic. An entry may be repeated,
// in one file or in several, only with the same content.
func Read(files []File) (Tables, error) { return new(usage).read(files) }

// ReadByBroker is Read for each broker name's files. The limits hold for all together.
func ReadByBroker(files []File) (_ map[string]Tables, err error) {
	own := map[string][]File{}
	for _, file := range files {
		own[file.Broker] = append(own[file.Broker], file)
	}
	var used usage
	tables := map[string]Tables{}
	for _, broker := range sorted.Keys(own) {
		if tables[broker], err = used.read(own[broker]); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// usage is what an import has taken of its limits.
type usage struct {
	bytes   int
	entries int // Of all tables, repeats included.
	queues  int // The length of all rows, gaps included.
}

func (u *usage) read(files []File) (Tables, error) {
	for _, file := range files {
		if u.bytes += len(file.Data); u.bytes > MaxBytes {
			return Tables{}, tooLarge(file.Name)
		}
	}
	r := reader{usage: u}
	nothing := errors.New("there are no files to import")
	for _, file := range files {
		d, err := parse(file)
		if err == nil {
			err = r.add(d)
		}
		if err != nil {
			return Tables{}, err
		}
		if len(d.tables) > 0 {
			nothing = nil
		} else if nothing != nil {
			nothing = d.noTable()
		}
	}
	if nothing != nil {
		return Tables{}, nothing
	}
	return Tables{
		Topics:   r.topics.sorted(compareTopics),
		Groups:   r.groups.sorted(compareGroups),
		Rows:     r.rows.sorted(compareRows),
		Warnings: r.warnings,
	}, nil
}

func tooLarge(name string) error {
	return fmt.Errorf("%s: with this file the import exceeds %d MiB", name, MaxBytes>>20)
}

func compareTopics(a, b fsm.TopicConfig) int { return strings.Compare(a.Name, b.Name) }
func compareGroups(a, b fsm.GroupConfig) int { return strings.Compare(a.Name, b.Name) }

func compareRows(a, b Row) int {
	if order := strings.Compare(a.Group, b.Group); order != 0 {
		return order
	}
	return strings.Compare(a.Topic, b.Topic)
}

type reader struct {
	*usage
	topics   merged[fsm.TopicConfig]
	groups   merged[fsm.GroupConfig]
	rows     merged[Row]
	warnings []string
}

func (r *reader) add(d *document) error {
	r.warnings = append(r.warnings, d.warnings...)
	if len(d.tables) == 0 {
		if d.other == "" {
			return d.noTable()
		}
		// A shell's config/*.json names a broker's other files too.
		r.warnings = append(r.warnings, fmt.Sprintf("%s: left out, since it holds %s", d.name, d.other))
	}
	refs := &references{root: d.root}
	for _, t := range d.tables {
		if err := r.reserve(t); err != nil {
			return err
		}
		for key, value := range t.entries.Members() {
			if value.IsNull() {
				continue
			}
			if err := r.addEntry(t.kind, entry{key: key, value: value, refs: refs}); err != nil {
				return err
			}
		}
	}
	return nil
}

// reserve makes room for a table at once, since growing by steps costs several
// times the memory.
func (r *reader) reserve(t table) error {
	count := 0
	for key := range t.entries.Members() {
		if count++; r.entries+count > maxEntries {
			return key.Errorf("with this entry the import has more than %d topics, groups and rows", maxEntries)
		}
	}
	r.entries += count
	switch t.kind {
	case topicTable:
		r.topics.reserve(count)
	case groupTable:
		r.groups.reserve(count)
	default:
		r.rows.reserve(count)
	}
	return nil
}

// entry is one key of a table with its value.
type entry struct {
	key, value textfile.Value
	refs       *references
}

func (r *reader) addEntry(k kind, e entry) error {
	if !e.value.IsObject() {
		return e.value.Errorf("%.300s in %s must be an object, not %.40s", e.key.Compact(), k, e.value.Compact())
	}
	switch k {
	case topicTable:
		return r.topics.add("topic", e, readTopic)
	case groupTable:
		return r.groups.add("group", e, readGroup)
	default:
		return r.rows.add("row", e, r.readRow)
	}
}
