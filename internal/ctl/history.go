package ctl

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

func changePath(id uint64) string { return fmt.Sprint("/v1/history/", id) }

func parseChangeID(text string) (uint64, error) {
	id, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, invalid("%q is not the number of a change; `gantryctl history` lists them", text)
	}
	return id, nil
}

func (a *app) historyCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use: "history [ID]", Short: "List recorded changes, or show one with its values before and after", Args: cobra.MaximumNArgs(1),
		Long:    "Lists recorded changes, newest first, or shows one.\nWrite a time as " + timeForms + ".",
		Example: "  gantryctl history --group billing --since 2h\n  gantryctl history --kind rewind\n  gantryctl history 17",
	}
	flags := command.Flags()
	flags.String("group", "", "changes to this group")
	flags.String("topic", "", "changes to this topic")
	flags.String("kind", "", "changes of this kind, such as clone, reset, undo or rewind")
	flags.String("actor", "", "changes whose actor or address contains this")
	flags.String("since", "", "changes from this time on")
	flags.String("until", "", "changes up to this time")
	flags.Uint("limit", 50, "the most to list; 0 for all")
	flags.BoolVar(&all, "all", false, "list every queue of one change")
	command.RunE = func(command *cobra.Command, args []string) error {
		if len(args) == 1 {
			return a.showChange(command.Context(), args[0], all)
		}
		query := url.Values{}
		for _, name := range []string{"group", "topic", "kind", "actor", "since", "until", "limit"} {
			value := flags.Lookup(name).Value.String()
			if name == "since" || name == "until" {
				var err error
				if value, err = a.timeParameter("--"+name, value); err != nil {
					return err
				}
			}
			query.Set(name, value)
		}
		history, err := get[api.History](command.Context(), a.client, "/v1/history"+queryOf(query))
		if err == nil {
			show(a, history, func() { a.printHistory(history) })
		}
		return err
	}
	return command
}

func (a *app) printHistory(history api.History) {
	if len(history.Records) == 0 {
		a.say("No recorded change matches.")
		return
	}
	t := a.newTable("ID", "TIME", "WHO", "FROM", "KIND", "QUEUES", "WHAT")
	for _, r := range history.Records {
		if r.UndoneBy != 0 {
			r.Summary += fmt.Sprintf(" (undone by %d)", r.UndoneBy)
		}
		t.row(r.ID, r.Time.Local().Format(time.RFC3339), r.Actor, r.Address, r.Kind, r.Totals.Queues, r.Summary)
	}
	t.print()
	if history.More {
		a.say("Older changes match too; --limit 0 lists them all.")
	}
}

func (a *app) showChange(ctx context.Context, idText string, all bool) error {
	id, err := parseChangeID(idText)
	if err != nil {
		return err
	}
	change, err := get[api.Change](ctx, a.client, changePath(id))
	if err != nil {
		return err
	}
	show(a, change, func() {
		a.printHistory(api.History{Records: []api.Record{change.Record}})
		a.say("")
		a.printPlan(change, planView{all: all})
		if len(change.Overlaps) > 0 {
			ids := make([]string, len(change.Overlaps))
			for i, id := range change.Overlaps {
				ids[i] = fmt.Sprint(id)
			}
			a.say("Later changes that overlap it: %s.", strings.Join(ids, ", "))
		}
		a.printClients(change.Clients)
		a.printPending(change.Pending, all)
	})
	return nil
}

func (a *app) undoCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "undo ID", Short: "Put back what a change replaced", Args: cobra.ExactArgs(1),
		Long:    "Puts back what a change replaced. The undo is a change too, and can be undone.\nWhat the change created is deleted, on the brokers too. A topic's messages then go for good, as the plan says.",
		Example: "  gantryctl undo 17 --dry-run\n  gantryctl undo 17 --yes",
	}
	var request api.UndoRequest
	flags := addChangeFlags(command)
	addRemapFlag(command, &request.RemapKeys)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		request.Destroy = flags.yes
		if request.ID, err = parseChangeID(args[0]); err != nil {
			return err
		}
		return a.runChange(command.Context(), flags, jsonChange("/v1/undo", &request, &request.ChangeOptions))
	}
	return command
}
