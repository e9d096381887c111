package ctl

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

// maxPrinted bounds each list of a change, unless all of it is asked for.
const maxPrinted = 64

// settingType is the one type of config whose scope is not a broker name.
const settingType = "setting"

func head[T any](items []T, all bool) []T {
	if all {
		return items
	}
	return items[:min(len(items), maxPrinted)]
}

// planView is how a change is printed.
type planView struct {
	all bool
	// byBroker names the broker even if the change alone gives no reason to.
	byBroker bool
}

// brokersOf lists the broker name of each part of a change, printed or not.
func brokersOf(change api.Change) (names []string) {
	for _, move := range change.Moves {
		names = append(names, move.Broker)
	}
	for _, config := range change.Configs {
		if config.Type != settingType {
			names = append(names, config.Scope)
		}
	}
	for _, topic := range change.Skipped {
		names = append(names, topic.Broker)
	}
	for _, delivery := range change.Pending {
		names = append(names, delivery.Broker)
	}
	return names
}

func onBroker(name, broker string, byBroker bool) string {
	if !byBroker {
		return name
	}
	return joinGiven(" on ", name, broker)
}

// printPlan shows what a change alters, whether or not it has been applied.
func (a *app) printPlan(change api.Change, view planView) {
	all, byBroker := view.all, view.byBroker || change.SeveralBrokers || namesBrokers(brokersOf(change), func(name string) string { return name })
	if c := change.Checkpoint; c != nil {
		a.say("From the checkpoint of %s on node %s.", c.Time.Local().Format(time.RFC3339), c.Node)
	}
	totals, configs, moves := change.Totals, head(change.Configs, all), head(change.Moves, all)
	for _, config := range configs {
		a.say("%s", describeConfig(config, byBroker))
	}
	a.sayOmitted(totals.Topics+totals.Groups+totals.Settings-len(configs), "topics, groups and settings", all)
	if len(moves) > 0 {
		t := a.newTable("GROUP", "TOPIC", columnIf(byBroker, "BROKER"), "QUEUE", "OLD", "NEW", "MESSAGES")
		for _, move := range moves {
			t.row(move.Group, move.Topic, move.Broker, move.ID, offsetText(move.Old), offsetText(move.New), describeMessages(move))
		}
		t.print()
		a.sayOmitted(totals.Queues-len(moves), "queues", all)
		a.say("%s", describeTotals(totals))
	}
	switch j := change.Job; {
	case change.Message != nil:
		a.say("Message %d: %s.", change.Message.Offset, describeEnvelope(*change.Message))
	case change.Pause != nil:
		a.say("The group %s %s.", map[bool]string{false: "would be", true: "is"}[change.Applied], pauseText(change.Pause))
	case change.Kind == "drain-broker" && !change.Applied:
		a.say("A job then waits until the broker has nothing unread, delayed or in flight.")
	case j != nil && !change.Applied && j.Kind == "handover":
		a.say("Group %s gets the offsets at which %s stops, and is then resumed. Those above are where it stands now.", j.Target, j.Group)
	case j != nil && !change.Applied:
		a.say("Of %s, %d would be sent, at %d a second. That cannot be undone.", j.Summary, j.Sent, j.Rate)
	case j == nil && len(configs)+len(moves) == 0 && !change.Shrinks():
		a.say("Nothing differs from what is stored.")
	}
	if r := change.Retries; r != nil {
		a.say("%s", describeRetries(*r))
	}
	for _, topic := range change.Skipped {
		a.say("Skipped %s: %s.", onBroker(topic.Topic, topic.Broker, byBroker), topic.Explanation)
	}
	if !change.Applied && len(change.Clients) > 0 {
		a.say("%s online will be moved.", count(len(change.Clients), "client"))
	}
	a.printWarnings(change)
}

func (a *app) printWarnings(change api.Change) {
	for _, warning := range change.Warnings {
		a.toStderr().say("Warning: %s.", strings.TrimSuffix(warning, "."))
	}
	a.warnUnreachable(change.UnreachableNodes)
}

func (a *app) sayOmitted(omitted int, what string, all bool) {
	switch {
	case omitted > 0 && all:
		a.say("... and %d more %s.", omitted, what)
	case omitted > 0:
		a.say("... and %d more %s; --all lists up to %d.", omitted, what, api.MaxListed)
	}
}

func describeRetries(r api.Retries) string {
	fate := "The target does not get them."
	if r.Forwarded {
		fate = "A job forwards them to the target as they come due."
	}
	return fmt.Sprintf("Unfinished retries: %d, and more may be delayed or in flight for up to %s. %s", r.Waiting, age(new(float64(r.DelaySeconds))), fate)
}

func describeTotals(t api.Totals) string {
	counted := fmt.Sprintf("%s: %s replayed, %d skipped.", count(t.Queues-t.Uncounted, "queue"), count(int(t.Replayed), "message"), t.Skipped)
	uncounted := "Messages are not counted for " + count(t.Uncounted, "queue") + " where an offset is added or removed."
	switch t.Uncounted {
	case 0:
		return counted
	case t.Queues:
		return uncounted
	default:
		return counted + " " + uncounted
	}
}

func describeMessages(move api.Move) string {
	switch {
	case move.Old == nil || move.New == nil:
		return "unknown"
	case move.Replayed > 0 && move.Skipped > 0:
		return fmt.Sprintf("skip %d, replay %d", move.Skipped, move.Replayed)
	case move.Replayed > 0:
		return fmt.Sprintf("replay %d", move.Replayed)
	case move.Skipped > 0:
		return fmt.Sprintf("skip %d", move.Skipped)
	default:
		return ""
	}
}

// describeConfig writes one line of a diff.
func describeConfig(c api.ConfigChange, byBroker bool) string {
	name := onBroker(c.Name, c.Scope, byBroker && c.Type != settingType)
	var before, after map[string]json.RawMessage
	switch {
	case json.Unmarshal(c.Old, &before) != nil || json.Unmarshal(c.New, &after) != nil:
		return fmt.Sprintf("~ %s %s/%s: %s -> %s", c.Type, c.Scope, c.Name, c.Old, c.New)
	case before == nil:
		return joinGiven(": ", fmt.Sprintf("+ %s %s", c.Type, name), describeSettings(c.Type, c.Name, c.New))
	case after == nil:
		return fmt.Sprintf("- %s %s", c.Type, name)
	}
	var changes []string
	for _, field := range differingFields(before, after) {
		changes = append(changes, fmt.Sprintf("%s %s -> %s", field, cmp.Or(compact(before[field]), "null"), cmp.Or(compact(after[field]), "null")))
	}
	return fmt.Sprintf("~ %s %s: %s", c.Type, name, strings.Join(changes, ", "))
}

// describeSettings lists those of a topic or a group that are not RocketMQ's defaults.
func describeSettings(kind, name string, config json.RawMessage) string {
	encoded, _ := json.Marshal(fsm.NewGroupConfig(name)) // Both are plain structs.
	if kind == "topic" {
		encoded, _ = json.Marshal(fsm.NewTopicConfig(name, 0))
	}
	var defaults, given map[string]json.RawMessage
	if json.Unmarshal(encoded, &defaults) != nil || json.Unmarshal(config, &given) != nil {
		return compact(config)
	}
	var settings []string
	for _, field := range differingFields(defaults, given) {
		if value := compact(given[field]); value != "" {
			settings = append(settings, field+" "+value)
		}
	}
	return strings.Join(settings, ", ")
}

func differingFields(left, right map[string]json.RawMessage) []string {
	fields := maps.Clone(left)
	maps.Copy(fields, right)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(field string) bool { return compact(left[field]) == compact(right[field]) })
}

// compact is blank for a value that is absent.
func compact(value json.RawMessage) string {
	var text bytes.Buffer
	_ = json.Compact(&text, value)                                                                             // It was decoded, so it is valid or empty.
	return strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(text.String()) // Go escapes these for HTML.
}

func (a *app) printOutcome(change api.Change) {
	switch {
	case !change.Applied && !change.Applicable():
		a.say("Dry run: nothing was changed.")
		return
	case !change.Applied:
		a.say("Dry run: nothing was changed. To apply exactly this, repeat with --plan %s --yes.", change.Plan)
		return
	case change.Repeated:
		a.say("This request was applied earlier, as change %d, and was not applied again.", change.ID)
	case change.Job != nil && change.Job.Kind != "clone" && change.Job.Kind != "shrink":
	case len(change.Moves)+len(change.Configs) == 0:
		a.say("Applied as change %d.", change.ID) // Such as the release of a broker on hold: there is no value to put back.
	default:
		a.say("Applied as change %d. `gantryctl undo %d` takes it back.", change.ID, change.ID)
	}
	if change.Job != nil {
		a.printJob(*change.Job)
	}
	if p := change.Parked; p != nil && change.NoRedrive {
		a.say("The message is parked as dead letter %d on %s.", p.Offset, p.Broker)
	} else if p != nil {
		a.say("The message is parked as dead letter %d on %s. `gantryctl dlq redrive %s --key %s` sends it again.", p.Offset, p.Broker, change.Moves[0].Group, shellWord(p.MessageID))
	}
	a.printClients(change.Clients)
}

func (a *app) printClients(clients []api.ClientMove) {
	for _, client := range clients {
		switch {
		case client.Moved:
			a.say("Client %s has taken the new position.", client.ClientID)
		case client.Direct:
			a.say("Client %s has not taken it yet. It is direct, so only its broker can move it: if it has stopped pulling, restart it.", client.ClientID)
		default:
			a.say("Client %s has not taken it yet, or owns none of these queues. Its old offsets cannot undo the change.", client.ClientID)
		}
	}
}
