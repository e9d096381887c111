package ctl

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/api"
)

// maxPrinted bounds each list of a change, unless all of it is asked for.
const maxPrinted = 64

func head[T any](items []T, all bool) []T {
	if all {
		return items
	}
	return items[:min(len(items), maxPrinted)]
}

// printPlan shows what a change alters, whether or not it has been applied.
func (a *app) printPlan(change api.Change, all bool) {
	if c := change.Checkpoint; c != nil {
		a.say("From the checkpoint of %s on node %s.", c.Time.Local().Format(time.RFC3339), c.Node)
	}
	totals, configs, moves := change.Totals, head(change.Configs, all), head(change.Moves, all)
	for _, config := range configs {
		a.say("%s", describeConfig(config))
	}
	a.sayOmitted(totals.Topics+totals.Groups+totals.Settings-len(configs), "topics, groups and settings", all)
	if len(moves) > 0 {
		t := a.newTable("GROUP", "TOPIC", "QUEUE", "OLD", "NEW", "MESSAGES")
		for _, move := range moves {
			t.row(move.Group, move.Topic, move.ID, offsetText(move.Old), offsetText(move.New), describeMessages(move))
		}
		t.print()
		a.sayOmitted(totals.Queues-len(moves), "queues", all)
		a.say("%s", describeTotals(totals))
	}
	if len(configs)+len(moves) == 0 {
		a.say("Nothing differs from what is stored.")
	}
	for _, topic := range change.Skipped {
		a.say("Skipped %s: %s.", topic.Topic, topic.Explanation)
	}
	if !change.Applied && len(change.Clients) > 0 {
		a.say("%s online will be moved.", count(len(change.Clients), "client"))
	}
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

func describeTotals(t api.Totals) string {
	counted := fmt.Sprintf("%s: %d messages replayed, %d skipped.", count(t.Queues-t.Uncounted, "queue"), t.Replayed, t.Skipped)
	uncounted := count(t.Uncounted, "queue") + " where an offset is added or removed."
	switch t.Uncounted {
	case 0:
		return counted
	case t.Queues:
		return uncounted
	default:
		return counted + " Not counted: " + uncounted
	}
}

func describeMessages(move api.Move) string {
	switch {
	case move.Old == nil || move.New == nil:
		return "unknown"
	case *move.New < *move.Old:
		return fmt.Sprintf("replay %d", *move.Old-*move.New)
	case *move.New > *move.Old:
		return fmt.Sprintf("skip %d", *move.New-*move.Old)
	default:
		return ""
	}
}

// describeConfig writes one line of a diff.
func describeConfig(c api.ConfigChange) string {
	var before, after map[string]json.RawMessage
	switch {
	case json.Unmarshal(c.Old, &before) != nil || json.Unmarshal(c.New, &after) != nil:
		return fmt.Sprintf("~ %s %s/%s: %s -> %s", c.Type, c.Scope, c.Name, c.Old, c.New)
	case before == nil:
		return fmt.Sprintf("+ %s %s", c.Type, c.Name)
	case after == nil:
		return fmt.Sprintf("- %s %s", c.Type, c.Name)
	}
	fields := maps.Clone(before)
	maps.Copy(fields, after)
	var changes []string
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if string(before[field]) != string(after[field]) {
			changes = append(changes, fmt.Sprintf("%s %s -> %s", field, before[field], after[field]))
		}
	}
	return fmt.Sprintf("~ %s %s: %s", c.Type, c.Name, strings.Join(changes, ", "))
}

func (a *app) printOutcome(change api.Change) {
	switch {
	case !change.Applied:
		a.say("Dry run: nothing was changed. To apply exactly this, repeat with --plan %s --yes.", change.Plan)
		return
	case change.Repeated:
		a.say("This request was applied earlier, as change %d, and was not applied again.", change.ID)
	default:
		a.say("Applied as change %d. `gantryctl undo %d` takes it back.", change.ID, change.ID)
	}
	a.printClients(change.Clients)
}

func (a *app) printClients(clients []api.ClientMove) {
	for _, client := range clients {
		if client.Moved {
			a.say("Client %s has taken the new position.", client.ClientID)
		} else {
			a.say("Client %s has not taken it yet, or owns none of these queues. Its old offsets cannot undo the change.", client.ClientID)
		}
	}
}
