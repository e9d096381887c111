package ctl

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

func (a *app) topicCommand() *cobra.Command {
	return noun("topic", "Create, list and delete topics", a.topicCreateCommand(), a.topicListCommand(), a.topicDeleteCommand())
}

func (a *app) topicCreateCommand() *cobra.Command {
	var request api.NewTopic
	command := &cobra.Command{
		Use: "create TOPIC", Short: "Create a topic", Args: cobra.ExactArgs(1),
		Example: "  gantryctl topic create orders --queues 4\n  gantryctl topic create payments --attribute message.type=FIFO",
		RunE: func(command *cobra.Command, args []string) error {
			request.Name = args[0]
			topic, err := post[api.Topic](command.Context(), a.client, "/v1/topics", request)
			if err == nil {
				show(a, topic, func() {
					a.say("Created topic %s with %s.", topic.Name, count(int(topic.ReadQueues), "queue"))
					a.printPending(topic.Pending, true)
				})
			}
			return err
		},
	}
	command.Flags().Int32Var(&request.Queues, "queues", 8, "number of queues")
	command.Flags().BoolVar(&request.Order, "order", false, "mark the topic as ordered")
	command.Flags().StringToStringVar(&request.Attributes, "attribute", nil, "a RocketMQ 5 attribute, as KEY=VALUE")
	return command
}

func (a *app) topicListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List topics", Args: cobra.NoArgs, Example: "  gantryctl topic list",
		RunE: func(command *cobra.Command, _ []string) error {
			reply, err := get[api.Topics](command.Context(), a.client, "/v1/topics")
			if err == nil {
				show(a, reply, func() { a.printTopics(reply.Topics) })
			}
			return err
		},
	}
}

func (a *app) printTopics(topics []api.Topic) {
	t := a.newTable("TOPIC", "BROKER", "READ QUEUES", "WRITE QUEUES", "PERM", "ATTRIBUTES")
	for _, topic := range topics {
		var attributes []string
		for _, key := range slices.Sorted(maps.Keys(topic.Attributes)) {
			attributes = append(attributes, key+"="+topic.Attributes[key])
		}
		t.row(topic.Name, topic.Broker, topic.ReadQueues, topic.WriteQueues, topic.Perm, list(attributes))
	}
	t.print()
}

func (a *app) topicDeleteCommand() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use: "delete TOPIC", Short: "Delete a topic and every group's offsets on it", Args: cobra.ExactArgs(1),
		Example: "  gantryctl topic delete orders",
		RunE: func(command *cobra.Command, args []string) error {
			return a.deleteTopic(command.Context(), args[0], yes)
		},
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask, though attached brokers destroy the topic's messages")
	return command
}

// deleteTopic asks first where there are messages, which no undo brings back.
func (a *app) deleteTopic(ctx context.Context, name string, yes bool) error {
	brokers, err := get[api.Brokers](ctx, a.client, "/v1/brokers")
	if missing, ok := errors.AsType[*api.Error](err); ok && missing.Code == api.CodeNotFound {
		err = nil // The node is of a version that cannot attach.
	}
	destroys, restored := brokers.Mode == api.ModeManaged, "with its offsets"
	switch {
	case err != nil || !destroys || yes:
	case a.hasTerminal():
		err = a.confirm(ctx, "The brokers will destroy the topic's messages for good. Delete it?")
	default:
		err = invalid("nothing was changed: the brokers would destroy the topic's messages for good; pass --yes to delete it")
	}
	if err != nil {
		return err
	}
	if destroys {
		restored = "without its messages"
	}
	deleted, err := remove[api.DeletedTopic](ctx, a.client, "/v1/topics/"+url.PathEscape(name))
	if err == nil {
		show(a, deleted, func() {
			a.say("Deleted topic %s. `gantryctl undo %d` brings it back %s.", deleted.Name, deleted.Change, restored)
			a.printPending(deleted.Pending, true)
		})
	}
	return err
}
