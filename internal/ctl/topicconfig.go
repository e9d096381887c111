package ctl

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

func addTopicSettings(command *cobra.Command, t *api.TopicSettings) *settingFlags {
	s := &settingFlags{FlagSet: command.Flags()}
	optional(s, &t.Queues, s.Int32, "queues", "number of queues on each broker name")
	optional(s, &t.ReadQueues, s.Int32, "read-queues", "readQueueNums alone")
	optional(s, &t.WriteQueues, s.Int32, "write-queues", "writeQueueNums alone")
	optional(s, &t.Perm, s.Int32, "perm", "6 to read and write, 4 to read only, 2 to write only")
	optional(s, &t.Order, s.Bool, "order", "mark the topic as ordered")
	optional(s, &t.FilterType, s.String, "filter-type", "topicFilterType: SINGLE_TAG or MULTI_TAG")
	optional(s, &t.SysFlag, s.Int32, "sys-flag", "topicSysFlag")
	s.addAttributes(&t.Attributes)
	return s
}

func (a *app) topicCreateCommand() *cobra.Command {
	var request api.NewTopic
	command := &cobra.Command{
		Use: "create TOPIC", Short: "Create a topic", Args: cobra.ExactArgs(1),
		Long:    "Creates a topic without asking, by default with 8 queues. On a further broker name it takes after the others.",
		Example: "  gantryctl topic create orders --queues 4\n  gantryctl topic create payments --attribute message.type=FIFO",
	}
	change, settings := addPlanFlags(command), addTopicSettings(command, &request.TopicSettings)
	settings.StringVar(&request.Broker, "broker", "", "this broker name only (default: all)")
	addRemapFlag(command, &request.RemapKeys)
	command.RunE = func(command *cobra.Command, args []string) error {
		settings.fill()
		if request.Name = args[0]; request.Broker == "" && request.Queues == nil && request.ReadQueues == nil && request.WriteQueues == nil {
			request.Queues = new(int32(api.DefaultQueues))
		}
		// It makes up no request id, which a cluster takes for this only once all its nodes are upgraded.
		created, err := sendChange[api.CreatedTopic](command.Context(), a.client, jsonChange("/v1/topics", &request, &request.ChangeOptions), change.options)
		if err == nil {
			show(a, created, func() {
				a.printTopicChange(created.Change, change, false, "Created topic %s with %s. `gantryctl undo %d` takes it back.", created.Name, count(int(created.ReadQueues), "queue"), created.ID)
			})
		}
		return err
	}
	return command
}

// printTopicChange gives a change that has been made in one line.
func (a *app) printTopicChange(change api.Change, f *changeFlags, asked bool, format string, args ...any) {
	switch {
	case f.options.DryRun:
		a.printPlan(change, f.planView)
		a.printOutcome(change)
	case change.Repeated:
		a.printOutcome(change)
	default:
		if a.say(format, args...); !asked {
			a.printWarnings(change)
		}
	}
	a.printPending(change.Pending, true)
}

func (a *app) topicUpdateCommand() *cobra.Command {
	var request api.TopicUpdate
	command := &cobra.Command{
		Use: "update TOPIC", Short: "Change a topic's settings, or its number of queues", Args: cobra.ExactArgs(1),
		Long: "Changes the settings that you give. Every group gets offset 0 in a new queue before that takes a message.\n" +
			"With fewer queues, writes to the others stop at once, and a job lowers the read count once every group has drained them.",
		Example: "  gantryctl topic update orders --queues 16\n  gantryctl topic update orders --broker broker-b --attribute reserve.time=72",
	}
	change, settings := addPlanFlags(command), addTopicSettings(command, &request.TopicSettings)
	settings.StringVar(&request.Broker, "broker", "", "this broker name only (default: all that have the topic)")
	settings.addQuiet(&request.QuietMillis)
	addRemapFlag(command, &request.RemapKeys)
	command.RunE = func(command *cobra.Command, args []string) error {
		settings.fill()
		request.Name = args[0]
		return a.runChange(command.Context(), change, jsonChange("/v1/topics/update", &request, &request.ChangeOptions))
	}
	return command
}

func (a *app) topicDeleteCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "delete TOPIC", Short: "Delete a topic and every group's offsets on it", Args: cobra.ExactArgs(1),
		Long:    "Deletes a topic and every group's offsets on it. Attached brokers destroy its messages for good, so it asks first there.",
		Example: "  gantryctl topic delete orders --dry-run",
	}
	change := addListingFlags(command)
	broker := command.Flags().String("broker", "", "this broker name only (default: all)")
	command.RunE = func(command *cobra.Command, args []string) error {
		return a.deleteTopic(command.Context(), change, *broker, args[0])
	}
	return command
}

func (a *app) deleteTopic(ctx context.Context, f *changeFlags, broker, name string) error {
	brokers, err := get[api.Brokers](ctx, a.client, "/v1/brokers")
	if missing, ok := errors.AsType[*api.Error](err); err != nil && (!ok || missing.Code != api.CodeNotFound) { // A node that cannot attach lacks the route.
		return err
	}
	restored := "with its offsets"
	if f.harmless = brokers.Mode != api.ModeManaged; !f.harmless {
		restored = "without its messages"
	}
	if !f.harmless && !f.yes && !f.options.DryRun && !a.hasTerminal() {
		return invalid("nothing was changed: the brokers would destroy the topic's messages for good; pass --yes to delete it, or --dry-run to see the plan")
	}
	request := func(options api.ChangeOptions) exchange {
		query := optionsQuery(options)
		query.Set("broker", broker)
		return exchange{method: http.MethodDelete, path: topicPath(name) + queryOf(query), timeout: changeTimeout}
	}
	plan, asked, err := a.agree(ctx, f, request)
	if f.options.Plan = plan; err != nil {
		return err
	}
	deleted, err := sendChange[api.DeletedTopic](ctx, a.client, request, f.options)
	if err == nil {
		show(a, deleted, func() {
			a.printTopicChange(deleted.Change, f, asked, "Deleted topic %s. `gantryctl undo %d` brings it back %s.", onBroker(deleted.Name, broker, true), deleted.ChangeID, restored)
		})
	}
	return err
}

func topicPath(name string) string { return "/v1/topics/" + url.PathEscape(name) }
