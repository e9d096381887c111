package ctl

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

// standaloneBroker is the one broker name of a standalone cluster.
const standaloneBroker = "broker-a"

// namesBrokers reports whether items must be shown with their broker name. A reply
// does not say how many the cluster has, so only the standalone one goes unsaid.
func namesBrokers[T any](items []T, brokerOf func(T) string) bool {
	return slices.ContainsFunc(items, func(item T) bool {
		name := brokerOf(item)
		return name != "" && name != standaloneBroker
	})
}

func (a *app) brokerCommand() *cobra.Command {
	return noun("broker", "List, add and retire the attached broker names", a.brokerListCommand(), a.brokerAddCommand(), a.brokerDrainCommand(), a.brokerForgetCommand())
}

func (a *app) brokerForgetCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "forget BROKER", Short: "Drop a retired broker name, with its topics, groups and offsets", Args: cobra.ExactArgs(1),
		Example: "  gantryctl broker forget broker-c --dry-run",
	}
	flags := addChangeFlags(command)
	flags.byBroker = true
	command.RunE = func(command *cobra.Command, args []string) error {
		request := api.ForgetRequest{Broker: args[0]}
		return a.runChange(command.Context(), flags, jsonChange("/v1/brokers/forget", &request, &request.ChangeOptions))
	}
	return command
}

func (a *app) brokerListCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use: "list", Short: "List the attached brokers, and the changes that have yet to reach them", Args: cobra.NoArgs,
		Example: "  gantryctl broker list",
		RunE: func(command *cobra.Command, _ []string) error {
			reply, err := get[api.Brokers](command.Context(), a.client, "/v1/brokers")
			if err != nil {
				return err
			}
			show(a, reply, func() { a.printBrokers(reply, all) })
			if reply.Problem != "" || slices.ContainsFunc(reply.Brokers, func(b api.Broker) bool { return describeTrouble(b) != "" || b.Losses > 0 }) {
				return incompleteError("not every broker is healthy")
			}
			return nil
		},
	}
	command.Flags().BoolVar(&all, "all", false, fmt.Sprint("list every pending change, not only the first ", maxPrinted))
	return command
}

func (a *app) printBrokers(reply api.Brokers, all bool) {
	switch reply.Mode {
	case api.ModeStandalone:
		a.say("Mode: standalone. No brokers are attached; start the nodes with --attach NAMESRV to attach them.")
		return
	case api.ModeReadOnly:
		a.say("Mode: read-only. Gantry writes to no broker until the nodes are started with --manage.")
	default:
		a.say("Mode: %s.", reply.Mode)
	}
	if reply.Problem != "" {
		a.say("Problem: %s", reply.Problem)
	}
	if len(reply.Brokers) == 0 {
		a.say("No broker has been found yet.")
	} else {
		t := a.newTable("BROKER", "CLUSTER", "MASTER", "SLAVES", "RELAYS", "LAST POLL", "PENDING", "LOSSES", "PROBLEM")
		for _, b := range reply.Brokers {
			lastPoll := "never"
			if !b.LastPoll.IsZero() {
				lastPoll = b.LastPoll.Local().Format(time.RFC3339)
			}
			t.row(b.Name, b.Cluster, b.Master, list(b.Slaves), list(b.Relays), lastPoll, b.Pending, b.Losses, describeTrouble(b))
		}
		t.print()
	}
	for _, b := range reply.Brokers {
		if b.Note != "" {
			a.say("%s: %s.", b.Name, b.Note)
		}
	}
	a.printPending(reply.Pending, all)
	if slices.ContainsFunc(reply.Brokers, func(b api.Broker) bool { return b.Held != "" || b.Losses > 0 }) {
		a.say("")
		a.say("`gantryctl drift` shows what differs, and how to resolve it.")
	}
}

func describeTrouble(b api.Broker) string {
	if b.Held == "" {
		return joinGiven("; ", b.Problem, b.Warning)
	}
	return joinGiven("; ", b.Problem, b.Warning, "on hold: "+b.Held)
}

func (a *app) printPending(pending []api.Delivery, all bool) {
	if len(pending) == 0 {
		return
	}
	a.say("")
	a.say("Pending, not yet confirmed by the broker:")
	t, listed := a.newTable("CHANGE", "BROKER", "SUBJECT", "STATE", "PROBLEM"), head(pending, all)
	for _, d := range listed {
		subject := describeSubject(d.Subject)
		if d.Delete {
			subject = "delete " + subject
		}
		t.row(d.Change, d.Broker, subject, d.State, d.Problem)
	}
	t.print()
	a.sayOmitted(len(pending)-len(listed), "pending", all)
	if slices.ContainsFunc(pending, func(d api.Delivery) bool { return d.State == api.StateUnconfirmed }) {
		a.say("An unconfirmed change may have arrived, and is not safe to repeat.")
	}
}

func describeSubject(s api.Subject) string {
	if s.Type == api.TypeOffsets {
		return fmt.Sprintf("offsets of %s on %s", s.Group, s.Topic)
	}
	return joinGiven(" ", s.Type, s.Group, s.Topic)
}

// warnUnreachableBrokers goes to standard error, so that it reaches scripts' logs too.
func (a *app) warnUnreachableBrokers(brokers []string) {
	if len(brokers) > 0 {
		a.toStderr().say("Warning: no answer from broker %s; clients connected straight to it may be missing.", strings.Join(brokers, ", "))
	}
}
