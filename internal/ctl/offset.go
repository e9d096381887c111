package ctl

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/api"
)

func (a *app) offsetCommand() *cobra.Command {
	return noun("offset", "Set and clone a group's offsets", a.offsetSetCommand(), a.offsetCloneCommand())
}

func (a *app) offsetSetCommand() *cobra.Command {
	var queue int32
	command := &cobra.Command{
		Use: "set GROUP TOPIC OFFSET", Short: "Set a group's offset on a topic's queues", Args: cobra.ExactArgs(3),
		Example: "  gantryctl offset set billing orders 42\n  gantryctl offset set billing orders 7 --queue 3",
		RunE: func(command *cobra.Command, args []string) error {
			offset, err := strconv.ParseInt(args[2], 10, 64)
			if err != nil {
				return invalid("the offset %q is not a whole number of 64 bits", args[2])
			}
			request := api.ResetRequest{Group: args[0], Topic: args[1], Offset: &offset}
			if command.Flags().Changed("queue") {
				request.Queue = &queue
			}
			result, err := post[api.ResetResult](command.Context(), a.client, "/v1/offsets/reset", request)
			if err != nil {
				return err
			}
			show(a, result, func() {
				t := a.newTable("TOPIC", "BROKER", "QUEUE", "OLD", "NEW")
				for _, move := range result.Moves {
					t.row(move.Topic, move.Broker, move.Queue.Queue, offsetText(move.Old), offsetText(move.New))
				}
				t.print()
			})
			a.warnUnreachable(result.UnreachableNodes)
			return nil
		},
	}
	command.Flags().Int32Var(&queue, "queue", 0, "this queue only")
	return command
}

func (a *app) offsetCloneCommand() *cobra.Command {
	var request api.CloneRequest
	command := &cobra.Command{
		Use: "clone SOURCE TARGET", Short: "Replace a group's offsets with a copy of another's", Args: cobra.ExactArgs(2),
		Example: "  gantryctl offset clone billing audit\n  gantryctl offset clone billing audit --topic orders",
		RunE: func(command *cobra.Command, args []string) error {
			request.Source, request.Target = args[0], args[1]
			result, err := post[api.CloneResult](command.Context(), a.client, "/v1/offsets/clone", request)
			if err != nil {
				return err
			}
			show(a, result, func() {
				for _, topic := range result.Copied {
					a.say("Copied %s of %s.", count(topic.Queues, "queue"), topic.Topic)
				}
				for _, topic := range result.Skipped {
					a.say("Skipped %s: %s.", topic.Topic, topic.Explanation)
				}
			})
			a.warnUnreachable(result.UnreachableNodes)
			return nil
		},
	}
	command.Flags().StringVar(&request.Topic, "topic", "", "this topic only")
	command.Flags().BoolVar(&request.SubscribedOnly, "subscribed-only", false, "if the source is online, skip the topics it no longer subscribes to")
	return command
}
