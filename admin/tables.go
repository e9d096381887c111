package admin

import (
	"context"
	"crypto/sha256"
	"fmt"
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

func (t Tables) only(only api.Only) Tables {
	if !only.Has(api.TableTopics) {
		t.Topics = nil
	}
	if !only.Has(api.TableGroups) {
		t.Groups = nil
	}
	if !only.Has(api.TableOffsets) {
		t.Rows = nil
	}
	return t
}

// Scope is what an import or an export covers.
type Scope struct {
	// Broker may be blank if there is only one name, and must be with AllBrokers.
	Broker     string
	AllBrokers bool
	Only       api.Only
}

func (s *Service) brokersIn(state *fsm.State, scope Scope) ([]string, error) {
	if scope.AllBrokers && scope.Broker != "" {
		return nil, fsm.Invalid("broker", "cannot be given together with all broker names")
	}
	names, err := s.selectBrokers(state, scope.Broker)
	if len(names) > 1 && !scope.AllBrokers {
		return nil, fsm.Invalid("broker", "is missing; it must be one of %s, unless you ask for all with --all-brokers", words.Abridge(names))
	}
	return names, err
}

// Import is tables with where they came from.
type Import struct {
	Scope
	// Tables go by broker name, which replaces that of their rows. Those under "" are for each name in the scope.
	Tables map[string]Tables
	// Files are the names for the history, and Warnings what reading them gave.
	Files, Warnings []string
}

// Import stores records in place of those with the same keys, all or nothing, and leaves the others alone.
// Offsets that merely come along with topics or groups do not move a running group.
func (s *Service) Import(ctx context.Context, by Actor, options api.ChangeOptions, from Import) (api.Change, error) {
	all, warnings, err := s.place(s.node.Local().View(), from)
	if err != nil {
		return api.Change{}, err
	}
	encoded := all.encode()
	digest := sha256.Sum256(encoded)
	sparesRunning := len(from.Only) == 0 && len(all.topics)+len(all.groups) > 0
	subject := fmt.Append(digest[:], sparesRunning)
	return s.carryOut(ctx, move{options: options, subject: subject, prepare: func(state *fsm.State) (prepared, error) {
		if sparesRunning {
			var spared []fsm.Row
			if all.rows, spared = s.spareRunning(state, all.rows); len(spared) > 0 {
				encoded, warnings = all.encode(), append(warnings, sparedWarnings(state, spared)...)
			}
		}
		return prepared{note: words.Abridge(from.Files), edit: loading(by, fsm.ChangeImport, encoded), explain: func(reply *api.Change) {
			reply.Warnings = slices.Concat(reply.Warnings, from.Warnings, warnings, orphanWarnings(state, all))
		}}, nil
	}})
}

// records are the tables of any number of broker names.
type records struct {
	topics []fsm.Topic
	groups []fsm.Group
	rows   []fsm.Row
}

func (r *records) add(broker string, tables Tables) {
	for _, topic := range tables.Topics {
		r.topics = append(r.topics, fsm.Topic{Broker: broker, TopicConfig: topic})
	}
	for _, group := range tables.Groups {
		r.groups = append(r.groups, fsm.Group{Broker: broker, GroupConfig: group})
	}
	for i := range tables.Rows { // In place, since there may be millions.
		tables.Rows[i].Broker = broker
	}
	if r.rows == nil {
		r.rows = tables.Rows
	} else {
		r.rows = append(r.rows, tables.Rows...)
	}
}

func (r *records) encode() []byte { return fsm.EncodeTables(r.topics, r.groups, r.rows) }

// place puts the selected tables on their broker names.
func (s *Service) place(state *fsm.State, from Import) (all records, warnings []string, _ error) {
	names, err := s.brokersIn(state, from.Scope)
	if err != nil {
		return all, nil, err
	}
	common, hasCommon := from.Tables[""]
	if hasCommon && len(from.Tables) > 1 {
		return all, nil, fsm.Invalid("the import", "mixes files for all broker names with files for one; import them apart")
	}
	if len(names) > 1 && len(common.only(from.Only).Rows) > 0 {
		return all, nil, fsm.Invalid("the import", "would give every broker name the same offsets; pass --only topics,groups, or a folder for each name")
	}
	for _, name := range sorted.Keys(from.Tables) {
		if name != "" && !slices.Contains(names, name) {
			return all, nil, fsm.Invalid("the import", "has files for %.80q, but the broker names are %s", name, words.Abridge(names))
		}
	}
	for _, name := range names {
		if own, given := from.Tables[name]; given {
			all.add(name, own.only(from.Only))
		} else if hasCommon {
			all.add(name, common.only(from.Only))
		} else {
			warnings = append(warnings, "there are no files for broker "+name+", which stays as it is")
		}
	}
	if len(from.Only) > 0 && len(all.topics)+len(all.groups)+len(all.rows) == 0 {
		warnings = append(warnings, "the files hold nothing of the selected tables")
	}
	return all, warnings, nil
}

// spareRunning takes out the rows that would replace a running group's. It takes those that are
// equal too, since the group may have moved on by the time that they are applied.
func (s *Service) spareRunning(state *fsm.State, rows []fsm.Row) (kept, spared []fsm.Row) {
	var group string
	var hasMembers bool
	kept = slices.DeleteFunc(rows, func(row fsm.Row) bool {
		if !state.HasOffsets(row.RowKey) {
			return false
		}
		if name, _, _ := strings.Cut(row.Group, "@"); name != group { // Rows come in runs.
			group, hasMembers = name, s.countMembers(state, name) > 0
		}
		// Nobody may be able to list the clients of these.
		running := hasMembers || state.Pops(row.Broker, group) || state.Ownership(row.Broker, group).Unlisted
		if running {
			spared = append(spared, row)
		}
		return running
	})
	return kept, spared
}

func sparedWarnings(state *fsm.State, spared []fsm.Row) []string {
	var groups []string
	for _, row := range spared {
		if !slices.Equal(row.Offsets, state.Row(row.RowKey).Offsets) {
			groups = append(groups, row.Group)
		}
	}
	if len(groups) == 0 {
		return nil
	}
	return []string{"left out the offsets of running groups: " + words.Abridge(sorted.Set(groups)) + "; to move those too, pass --only topics,groups,offsets"}
}

// orphanWarnings names the topics and groups that have offsets in the files, and a
// configuration neither there nor here.
func orphanWarnings(state *fsm.State, files records) (warnings []string) {
	topics, groups := map[string]bool{}, map[string]bool{}
	for _, row := range files.rows {
		group, _, _ := strings.Cut(row.Group, "@") // As in group@broadcast.
		topics[row.Topic], groups[group] = true, true
	}
	for _, topic := range files.topics {
		delete(topics, topic.Name)
	}
	for topic := range state.Topics() {
		delete(topics, topic.Name)
	}
	for _, group := range files.groups {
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

// Export returns each broker name's tables as of one moment.
func (s *Service) Export(ctx context.Context, scope Scope) (map[string]Tables, error) {
	state, err := s.viewForChange(ctx)
	if err != nil {
		return nil, err
	}
	names, err := s.brokersIn(state, scope)
	byBroker := map[string]Tables{}
	for _, name := range names {
		byBroker[name] = tablesOf(state, name, scope.Only)
	}
	return byBroker, err
}

func tablesOf(state *fsm.State, broker string, only api.Only) (tables Tables) {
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
	if only.Has(api.TableOffsets) {
		tables.Rows = slices.Collect(state.RowsOn(broker))
	}
	return tables.only(only)
}
