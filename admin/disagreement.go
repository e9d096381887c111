package admin

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/drift"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
)

// disagreements lists the selected topics and groups whose broker names differ. Retry and dead-letter topics are the brokers' own,
// and a drained name's topics are meant to differ.
func disagreements(state *fsm.State, query drift.Selection) (list []api.Disagreement) {
	topics, groups := map[string][]fsm.Topic{}, map[string][]fsm.Group{}
	for t := range state.Topics() {
		if b, _ := state.Broker(t.Broker); b.Drain == 0 && !fsm.IsGroupsOwn(t.Name) && query.Has(fsm.TopicSubject(query.Broker, t.Name)) {
			topics[t.Name] = append(topics[t.Name], t)
		}
	}
	for g := range state.Groups() {
		if query.Has(fsm.GroupSubject(query.Broker, g.Name)) {
			groups[g.Name] = append(groups[g.Name], g)
		}
	}
	for _, name := range sorted.Keys(topics) {
		list = append(list, topicDisagreements(topics[name])...)
	}
	for _, name := range sorted.Keys(groups) {
		configs := map[string]fsm.GroupConfig{}
		for _, g := range groups[name] {
			configs[g.Broker] = g.GroupConfig
		}
		list = append(list, compareConfigs("group", name, configs)...)
	}
	return bounded(list)
}

func topicDisagreements(placed []fsm.Topic) []api.Disagreement {
	configs := map[string]fsm.TopicConfig{}
	for _, t := range placed {
		configs[t.Broker] = t.TopicConfig
	}
	return compareConfigs("topic", placed[0].Name, configs)
}

// compareConfigs goes by the JSON, so that it names RocketMQ's settings and misses none.
func compareConfigs[Config any](kind, name string, byBroker map[string]Config) (list []api.Disagreement) {
	configs := slices.Collect(maps.Values(byBroker))
	if !slices.ContainsFunc(configs, func(c Config) bool { return !fsm.SameConfig(&c, &configs[0]) }) {
		return nil
	}
	fields, settings := map[string]map[string]json.RawMessage{}, map[string]json.RawMessage{}
	for broker, config := range byBroker {
		var own map[string]json.RawMessage
		_ = json.Unmarshal(rawJSON(&config), &own) // It is an object.
		fields[broker] = own
		maps.Copy(settings, own)
	}
	for _, setting := range sorted.Keys(settings) {
		values := map[string]string{}
		for broker, own := range fields {
			values[broker] = cmp.Or(string(own[setting]), "null")
		}
		if len(sorted.Set(slices.Collect(maps.Values(values)))) > 1 {
			list = append(list, api.Disagreement{Type: kind, Name: name, Setting: setting, Values: values})
		}
	}
	return list
}
