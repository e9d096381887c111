package admin

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/brokerfile"
)

// Import stores the rows of a broker's files in place of those with the same keys,
// all or nothing, and leaves the other rows alone.
func (s *Service) Import(ctx context.Context, by Actor, options api.ChangeOptions, files []brokerfile.File) (api.Change, error) {
	return s.ImportTo(ctx, by, options, "", files)
}

// ImportTo is Import for one of several broker names.
func (s *Service) ImportTo(ctx context.Context, by Actor, options api.ChangeOptions, broker string, files []brokerfile.File) (api.Change, error) {
	if len(files) == 0 {
		return api.Change{}, fsm.Invalid("the import", "has no files")
	}
	tables, err := brokerfile.Read(files)
	if err != nil {
		return api.Change{}, fsm.Invalid("nothing was imported:", "%v", err)
	}
	var names []string
	for _, file := range files {
		names = append(names, fmt.Sprintf("%.100s", path.Base(file.Name)))
	}
	if broker, err = s.oneBroker(s.node.Local().View(), broker); err != nil {
		return api.Change{}, err
	}
	encoded := encodeTables(broker, tables)
	digest := sha256.Sum256(encoded)
	return s.carryOut(ctx, move{options: options, subject: digest[:], prepare: func(state *fsm.State) (prepared, error) {
		return prepared{note: abridge(names), edit: loading(by, fsm.ChangeImport, encoded), explain: func(reply *api.Change) {
			reply.Warnings = slices.Concat(reply.Warnings, tables.Warnings, orphanWarnings(state, tables))
		}}, nil
	}})
}

func encodeTables(broker string, tables brokerfile.Tables) []byte {
	topics, groups, rows := make([]fsm.Topic, len(tables.Topics)), make([]fsm.Group, len(tables.Groups)), make([]fsm.Row, len(tables.Rows))
	for i, topic := range tables.Topics {
		topics[i] = fsm.Topic{Broker: broker, TopicConfig: topic}
	}
	for i, group := range tables.Groups {
		groups[i] = fsm.Group{Broker: broker, GroupConfig: group}
	}
	for i, row := range tables.Rows {
		rows[i] = fsm.Row{RowKey: fsm.RowKey{Group: row.Group, Broker: broker, Topic: row.Topic}, Offsets: row.Offsets}
	}
	return fsm.EncodeTables(topics, groups, rows)
}

// orphanWarnings names the topics and groups that have offsets in the files, and a
// configuration neither there nor here.
func orphanWarnings(state *fsm.State, tables brokerfile.Tables) (warnings []string) {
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
		warnings = append(warnings, "offsets are kept for unknown topics: "+abridge(sortedKeys(topics)))
	}
	if len(groups) > 0 {
		warnings = append(warnings, "offsets are kept for unknown groups: "+abridge(sortedKeys(groups)))
	}
	return warnings
}

// Export returns the three files from which a broker starts, as of one moment.
func (s *Service) Export(ctx context.Context) (api.Export, error) { return s.ExportFrom(ctx, "") }

// ExportFrom is Export for one of several broker names.
func (s *Service) ExportFrom(ctx context.Context, broker string) (api.Export, error) {
	state, err := s.viewForChange(ctx)
	if err == nil {
		broker, err = s.oneBroker(state, broker)
	}
	if err != nil {
		return api.Export{}, err
	}
	var tables brokerfile.Tables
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
	for row := range state.RowsOn(broker) {
		tables.Rows = append(tables.Rows, brokerfile.Row{Group: row.Group, Topic: row.Topic, Offsets: row.Offsets})
	}
	files, err := brokerfile.Write(tables, time.Now().UnixMilli())
	var export api.Export
	for _, file := range files {
		export.Files = append(export.Files, api.File{Name: file.Name, Content: string(file.Data)})
	}
	return export, err
}
