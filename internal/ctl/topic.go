package ctl

import (
	"maps"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/api"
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
				show(a, topic, func() { a.say("Created topic %s with %s.", topic.Name, count(int(topic.ReadQueues), "queue")) })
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
	return &cobra.Command{
		Use: "delete TOPIC", Short: "Delete a topic and every group's offsets on it", Args: cobra.ExactArgs(1),
		Example: "  gantryctl topic delete orders",
		RunE: func(command *cobra.Command, args []string) error {
			deleted, err := remove[api.DeletedTopic](command.Context(), a.client, "/v1/topics/"+url.PathEscape(args[0]))
			if err == nil {
				show(a, deleted, func() {
					a.say("Deleted topic %s. `gantryctl undo %d` brings it back with its offsets.", deleted.Name, deleted.Change)
				})
			}
			return err
		},
	}
}
