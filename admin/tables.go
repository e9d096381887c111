package admin

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
)

// Tables are one broker name's, as its files hold them.
type Tables struct {
	Topics []fsm.TopicConfig
	Groups []fsm.GroupConfig
	Rows   []fsm.Row
}

// Import is tables with where they came from.
type Import struct {
	Tables
	// Broker may be blank if there is only one name. It replaces that of the rows.
	Broker string
	// Files are the names for the history, and Warnings what reading them gave.
	Files, Warnings []string
}

// Import stores records in place of those with the same keys, all or nothing, and leaves the others alone.
func (s *Service) Import(ctx context.Context, by Actor, options api.ChangeOptions, from Import) (api.Change, error) {
	broker, err := s.oneBroker(s.node.Local().View(), from.Broker)
	if err != nil {
		return api.Change{}, err
	}
	encoded := encodeTables(broker, from.Tables)
	digest := sha256.Sum256(encoded)
	return s.carryOut(ctx, move{options: options, subject: digest[:], prepare: func(state *fsm.State) (prepared, error) {
		return prepared{note: words.Abridge(from.Files), edit: loading(by, fsm.ChangeImport, encoded), explain: func(reply *api.Change) {
			reply.Warnings = slices.Concat(reply.Warnings, from.Warnings, orphanWarnings(state, from.Tables))
		}}, nil
	}})
}

func encodeTables(broker string, tables Tables) []byte {
	topics, groups := make([]fsm.Topic, len(tables.Topics)), make([]fsm.Group, len(tables.Groups))
	for i, topic := range tables.Topics {
		topics[i] = fsm.Topic{Broker: broker, TopicConfig: topic}
	}
	for i, group := range tables.Groups {
		groups[i] = fsm.Group{Broker: broker, GroupConfig: group}
	}
	for i := range tables.Rows { // In place, since there may be millions.
		tables.Rows[i].Broker = broker
	}
	return fsm.EncodeTables(topics, groups, tables.Rows)
}

// orphanWarnings names the topics and groups that have offsets in the files, and a
// configuration neither there nor here.
func orphanWarnings(state *fsm.State, tables Tables) (warnings []string) {
	topics, groups := map[string]bool{}, map[string]bool{}
	for _, row := range tables.Rows {
		group, _, _ := strings.Cut(row.Group, "@") // As in group@broadcast.
		topics[row.Topic], groups[group] = true, true
	}
	for _, topic := range tables.Topics {
		delete(topics, topic.Name)
	}
	for topic := range state.Topics() {
		delete(topics, topic.Name)
	}
	for _, group := range tables.Groups {
		delete(groups, group.Name)
	}
	for group := range state.Groups() {
		delete(groups, group.Name)
	}
	if len(topics) > 0 {
		warnings = append(warnings, "offsets are kept for unknown topics: "+words.Abridge(sorted.Keys(topics)))
	}
	if len(groups) > 0 {
		warnings = append(warnings, "offsets are kept for unknown groups: "+words.Abridge(sorted.Keys(groups)))
	}
	return warnings
}

// Export returns a broker name's tables as of one moment. The name may be blank if there is only one.
func (s *Service) Export(ctx context.Context, broker string) (tables Tables, _ error) {
	state, err := s.viewForChange(ctx)
	if err == nil {
		broker, err = s.oneBroker(state, broker)
	}
	if err != nil {
		return Tables{}, err
	}
	for topic := range state.Topics() {
		if topic.Broker == broker {
			tables.Topics = append(tables.Topics, topic.TopicConfig)
		}
	}
	for group := range state.Groups() {
		if group.Broker == broker {
			tables.Groups = append(tables.Groups, group.GroupConfig)
		}
	}
	tables.Rows = slices.Collect(state.RowsOn(broker))
	return tables, nil
}
