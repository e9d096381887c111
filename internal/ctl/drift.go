package ctl

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

const releaseHelp = "Without --group and --topic, it also releases a broker on hold."

// addDriftFilters returns the request that the flags fill in.
func addDriftFilters(command *cobra.Command) *api.DriftRequest {
	request, flags := &api.DriftRequest{}, command.Flags()
	flags.StringVar(&request.Broker, "broker", "", "this broker name only")
	flags.StringVar(&request.Group, "group", "", "this group only")
	flags.StringVar(&request.Topic, "topic", "", "this topic only")
	return request
}

func (a *app) driftCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use: "drift", Short: "Show where the attached brokers differ from Gantry, and resolve it", SuggestionsMinimumDistance: 2,
		Long: "Shows where the attached brokers differ from Gantry.\n" +
			"Exits with 5 if a master differs, awaits a change, is on hold or gave no answer. Slaves do not count.",
		Example: "  gantryctl drift\n  gantryctl drift --broker broker-a --group billing",
	}
	filter := addDriftFilters(command)
	command.Flags().BoolVar(&all, "all", false, fmt.Sprint("list every difference, not only the first ", maxPrinted))
	command.RunE = func(command *cobra.Command, _ []string) error {
		query := url.Values{"broker": {filter.Broker}, "group": {filter.Group}, "topic": {filter.Topic}}
		drift, err := getWithin[api.Drift](command.Context(), a.client, "/v1/drift"+queryOf(query), bulkTimeout)
		if err != nil {
			return err
		}
		show(a, drift, func() { a.printDrift(drift, *filter, all) })
		switch {
		case drift.InSync:
			return nil
		case len(drift.Unreachable) > 0:
			return incompleteError("not in sync, and the answer is partial: no answer from " + count(len(drift.Unreachable), "broker"))
		default:
			return incompleteError("not in sync")
		}
	}
	command.AddCommand(a.driftRepairCommand(), a.driftAcceptCommand())
	return command
}

func (a *app) driftRepairCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "repair", Short: "Make the brokers match Gantry", Args: cobra.NoArgs,
		Long:    "Makes the brokers match Gantry. Where the offset of a broker on hold is ahead, Gantry takes it, unless --rewind is given.\n" + releaseHelp,
		Example: "  gantryctl drift repair --dry-run\n  gantryctl drift repair --broker broker-a --yes",
	}
	request := a.resolveDrift(command, "/v1/drift/repair")
	command.Flags().BoolVar(&request.Rewind, "rewind", false, "also move back the offsets in which a broker on hold is ahead; this replays messages")
	return command
}

func (a *app) driftAcceptCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "accept", Short: "Take the brokers' values into Gantry", Args: cobra.NoArgs,
		Long:    "Takes the brokers' values into Gantry, and drops the matching changes that have not been delivered.\n" + releaseHelp,
		Example: "  gantryctl drift accept --dry-run\n  gantryctl drift accept --topic orders --yes",
	}
	a.resolveDrift(command, "/v1/drift/accept")
	return command
}

// resolveDrift makes command send the returned request to path, as a change.
func (a *app) resolveDrift(command *cobra.Command, path string) *api.DriftRequest {
	flags, request := addChangeFlags(command), addDriftFilters(command)
	flags.byBroker = true
	command.RunE = func(command *cobra.Command, _ []string) error {
		return a.runChange(command.Context(), flags, jsonChange(path, request, &request.ChangeOptions))
	}
	return request
}

func (a *app) printDrift(drift api.Drift, filter api.DriftRequest, all bool) {
	var masters, slaves []api.Difference
	listed := head(drift.Differences, all)
	for _, d := range listed {
		if d.Role == api.RoleSlave {
			slaves = append(slaves, d)
		} else {
			masters = append(masters, d)
		}
	}
	if drift.InSync {
		a.say("%s.", joinGiven(" for ", "Every master matches Gantry", filterFlags(filter)))
	} else {
		a.say("Not in sync.")
	}
	a.printDifferences("Masters:", masters)
	if slices.ContainsFunc(masters, func(d api.Difference) bool { return d.Loss }) {
		a.say("LOSS: the master came back like this after a restart or a failover. Gantry has kept its own value.")
	}
	a.printDifferences("Slaves, which copy from their master on a timer and may only be late:", slaves)
	a.sayOmitted(drift.Total-len(listed), "differences", all)
	a.printPending(drift.Pending, all)
	a.printDisagreements(drift.Disagreements, all)
	a.printBrokerNotes("On hold, so Gantry neither writes to them nor adopts from them:", drift.Held)
	a.printBrokerNotes("Unreachable, so not compared:", drift.Unreachable)
	if !drift.InSync {
		a.say("")
		a.printNextSteps(drift, filter, len(masters) > 0)
	}
}

func (a *app) printDifferences(heading string, differences []api.Difference) {
	if len(differences) == 0 {
		return
	}
	a.say("")
	a.say("%s", heading)
	t := a.newTable("BROKER", "ADDRESS", "SUBJECT", "QUEUE", "KIND", "IN GANTRY", "ON BROKER", "NOTE")
	for _, d := range differences {
		ours, theirs := describeValues(d.Gantry, d.Replica)
		if d.Loss {
			d.Note = joinGiven(": ", "LOSS", d.Note)
		}
		t.row(d.Broker, d.Address, describeSubject(d.Subject), known(d.Queue), d.Kind, ours, theirs, d.Note)
	}
	t.print()
}

func (a *app) printDisagreements(disagreements []api.Disagreement, all bool) {
	if len(disagreements) == 0 {
		return
	}
	a.say("")
	a.say("Broker names disagree. Unless that is meant, set the value with `topic update` or `group update`:")
	t, listed := a.newTable("SUBJECT", "SETTING", "VALUES"), head(disagreements, all)
	for _, d := range listed {
		t.row(d.Type+" "+d.Name, d.Setting, pairs(d.Values))
	}
	t.print()
	a.sayOmitted(len(disagreements)-len(listed), "settings", all)
}

// describeValues reduces two configs to the fields that differ.
func describeValues(ours, theirs json.RawMessage) (_, _ string) {
	var left, right map[string]json.RawMessage
	if json.Unmarshal(ours, &left) != nil || json.Unmarshal(theirs, &right) != nil || left == nil || right == nil {
		return describeValue(ours), describeValue(theirs)
	}
	var lefts, rights []string
	for _, field := range differingFields(left, right) {
		lefts = append(lefts, field+"="+cmp.Or(compact(left[field]), "none"))
		rights = append(rights, field+"="+cmp.Or(compact(right[field]), "none"))
	}
	return list(lefts), list(rights)
}

func describeValue(value json.RawMessage) string {
	switch text := compact(value); {
	case text == "" || text == "null":
		return "none"
	case text[0] == '{':
		return "present"
	default:
		return text
	}
}

func (a *app) printBrokerNotes(heading string, notes []api.BrokerNote) {
	if len(notes) == 0 {
		return
	}
	a.say("")
	a.say("%s", heading)
	for _, note := range notes {
		a.say("  %s: %s", cmp.Or(joinGiven(" at ", note.Broker, note.Address), "all"), note.Reason)
	}
}

func (a *app) printNextSteps(drift api.Drift, filter api.DriftRequest, mastersDiffer bool) {
	command := func(verb string, filter api.DriftRequest) string {
		return joinGiven(" ", "gantryctl drift", verb, filterFlags(filter))
	}
	held, narrowed := len(drift.Held) > 0, filter.Group != "" || filter.Topic != ""
	// Neither of these goes away by waiting.
	unconfirmed := slices.ContainsFunc(drift.Pending, func(d api.Delivery) bool { return d.State == api.StateUnconfirmed })
	unresolved := mastersDiffer || unconfirmed || held && !narrowed
	if unresolved {
		a.say("To make the brokers match Gantry: `%s --dry-run`", command("repair", filter))
		a.say("To take the brokers' values:      `%s --dry-run`", command("accept", filter))
	}
	switch {
	case held && narrowed:
		a.say("A broker on hold is released only without --group and --topic; see all of its drift with `%s`.", command("", api.DriftRequest{Broker: filter.Broker}))
	case held:
		a.say("Once applied, either one releases a broker on hold.")
	}
	switch {
	case len(drift.Unreachable) > 0:
		a.say("Check the unreachable brokers, then run `%s` again.", command("", filter))
	case !unresolved && !held:
		a.say("`gantryctl broker list` shows how the pending changes are getting on.")
	}
}

// filterFlags writes a filter so that it can be pasted into a shell.
func filterFlags(filter api.DriftRequest) string {
	flag := func(name, value string) string {
		switch {
		case value == "":
			return ""
		case regexp.MustCompile(`[^\w%.-]`).MatchString(value):
			return name + " '" + strings.ReplaceAll(value, "'", `'\''`) + "'"
		default:
			return name + " " + value
		}
	}
	return joinGiven(" ", flag("--broker", filter.Broker), flag("--group", filter.Group), flag("--topic", filter.Topic))
}
