package ctl

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gantrymq/gantry/admin/api"
)

func (a *app) deadLetterCommand() *cobra.Command {
	return noun("dlq", "List a group's dead letters, and send them to it again", a.deadLetterListCommand(), a.redriveCommand())
}

// letterFlags select dead letters.
type letterFlags struct{ broker, topic, key, since, until string }

func addLetterFlags(flags *pflag.FlagSet) *letterFlags {
	f := &letterFlags{}
	flags.StringVar(&f.broker, "broker", "", "those on this broker name")
	flags.StringVar(&f.topic, "topic", "", "those that were first sent to this topic")
	flags.StringVar(&f.key, "key", "", "those with this key, or this message id")
	flags.StringVar(&f.since, "since", "", "those that became dead letters from this time on")
	flags.StringVar(&f.until, "until", "", "those that did before this time")
	return f
}

func (a *app) letterFilter(f letterFlags) (api.LetterFilter, error) {
	filter := api.LetterFilter{Topic: f.topic, Key: f.key}
	var badSince, badUntil error
	filter.Since, filter.SinceAgoMillis, badSince = a.timeFields("--since", f.since)
	filter.Until, filter.UntilAgoMillis, badUntil = a.timeFields("--until", f.until)
	return filter, cmp.Or(badSince, badUntil)
}

func (a *app) deadLetterListCommand() *cobra.Command {
	var all bool
	var limit int
	command := &cobra.Command{
		Use: "list [GROUP]", Short: "List the groups that have dead letters, or one group's letters", Args: cobra.MaximumNArgs(1),
		Long:    "Lists the groups that have dead letters, or one group's letters, oldest first.\nWrite a time as " + timeForms + ".",
		Example: "  gantryctl dlq list\n  gantryctl dlq list billing --topic orders --since 2h",
	}
	f, flags := addLetterFlags(command.Flags()), command.Flags()
	flags.BoolVar(&all, "all", false, "also those that have been redriven")
	flags.IntVar(&limit, "limit", 100, "the most to list, up to 10000")
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 0 && (*f != letterFlags{} || all || flags.Changed("limit")) {
			return invalid("those flags select among one group's dead letters, so name the group")
		} else if len(args) == 0 {
			return a.listDeadLetterGroups(command.Context())
		}
		since, badSince := a.timeParameter("--since", f.since)
		until, badUntil := a.timeParameter("--until", f.until)
		if err := cmp.Or(badSince, badUntil); err != nil {
			return err
		}
		query := url.Values{"broker": {f.broker}, "topic": {f.topic}, "key": {f.key}, "since": {since}, "until": {until}, "all": {fmt.Sprint(all)}, "limit": {fmt.Sprint(limit)}}
		letters, err := getWithin[api.DeadLetters](command.Context(), a.client, groupPath(args[0])+"/dead-letters"+queryOf(query), bulkTimeout)
		if err != nil {
			return err
		}
		show(a, letters, func() { a.printDeadLetters(letters, all) })
		var missed []string
		for _, note := range letters.Missed {
			missed = append(missed, note.Reason)
		}
		if len(missed) > 0 {
			return incompleteError("the list is partial:\n  " + strings.Join(missed, "\n  "))
		}
		return nil
	}
	return command
}

func (a *app) listDeadLetterGroups(ctx context.Context) error {
	reply, err := get[api.DeadLetterGroups](ctx, a.client, "/v1/dead-letters")
	if err != nil {
		return err
	}
	show(a, reply, func() {
		if len(reply.Groups) == 0 {
			a.say("No group is known to have dead letters.")
			return
		}
		t := a.newTable("GROUP", "DEAD LETTERS", "NOT REDRIVEN")
		for _, g := range reply.Groups {
			t.row(g.Group, known(g.Held), known(g.Waiting))
		}
		t.print()
	})
	a.warnUncounted(reply.UncountedBrokers)
	return nil
}

func (a *app) printDeadLetters(list api.DeadLetters, all bool) {
	switch {
	case len(list.Letters) > 0:
		t := a.newTable("BROKER", "OFFSET", "TIME", "TOPIC", "ID", "KEYS", "TAGS", "ATTEMPTS", columnIf(all, "REDRIVEN"))
		for _, l := range list.Letters {
			t.row(l.Broker, l.Offset, l.StoreTime.Local().Format(time.RFC3339), l.OriginTopic, l.MessageID, strings.Join(l.Keys, " "), l.Tags, l.ReconsumeTimes, l.Redriven)
		}
		t.print()
	case !all && list.Held != nil && *list.Waiting < *list.Held:
		a.say("No dead letter matches. Pass --all to include those that have been redriven.")
	default:
		a.say("No dead letter matches.")
	}
	if list.More {
		a.say("Later ones match too; raise --limit, or narrow the list.")
	}
	if list.Held != nil {
		a.say("The group has %s, of which %d not redriven.", count(int(*list.Held), "dead letter"), *list.Waiting)
	}
}

func (a *app) redriveCommand() *cobra.Command {
	var request api.RedriveRequest
	var detach bool
	command := &cobra.Command{
		Use: "redrive GROUP", Short: "Send a group's dead letters to it again", Args: cobra.ExactArgs(1),
		Long: "Starts a job that sends dead letters to that group alone, online or not, and follows it. The job goes on without gantryctl.\n" +
			"A letter that has been redriven is not sent again. Write a time as " + timeForms + ".",
		Example: "  gantryctl dlq redrive billing --dry-run\n  gantryctl dlq redrive billing --topic orders --since 2h --rate 500",
	}
	change, f, flags := addPlanFlags(command), addLetterFlags(command.Flags()), command.Flags()
	flags.Int32Var(&request.Rate, "rate", 100, "messages a second, up to 10000")
	flags.BoolVar(&request.Again, "again", false, "also those that have been redriven before")
	flags.BoolVar(&request.Force, "force", false, "even if the group is offline, and has never read its retry topic")
	flags.BoolVar(&detach, "detach", false, "return once the job has started")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if request.Rate == 0 { // The API would take it for the default.
			return invalid("--rate is 0; it must be from 1 to 10000")
		}
		if request.Group, request.Broker = args[0], f.broker; !detach {
			change.follow = a.followJob
		}
		if request.LetterFilter, err = a.letterFilter(*f); err != nil {
			return err
		}
		done, err := a.makeChange(command.Context(), change, jsonChange("/v1/dead-letters/redrive", &request, &request.ChangeOptions))
		if err != nil || !done.Applied || detach || done.Job == nil {
			return err
		}
		return outcomeOf(*done.Job)
	}
	return command
}
