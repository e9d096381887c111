package ctl

import (
	"strconv"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

func (a *app) offsetCommand() *cobra.Command {
	return noun("offset", "Set, clone, reset and restore a group's offsets",
		a.offsetSetCommand(), a.offsetCloneCommand(), a.offsetResetCommand(), a.offsetRestoreCommand())
}

func (a *app) offsetSetCommand() *cobra.Command {
	var request api.ResetRequest
	command := &cobra.Command{
		Use: "set GROUP TOPIC OFFSET", Short: "Set a group's offset on a topic's queues, without asking", Args: cobra.ExactArgs(3),
		Example: "  gantryctl offset set billing orders 42\n  gantryctl offset set billing orders 7 --broker broker-a --queue 3",
	}
	flags := addChangeFlags(command)
	command.Flags().Int32SliceVar(&request.Queues, "queue", nil, "these queues only, such as 0,1 or 0-3")
	command.Flags().StringVar(&request.Broker, "broker", "", "this broker name only")
	command.RunE = func(command *cobra.Command, args []string) error {
		offset, err := strconv.ParseInt(args[2], 10, 64)
		if err != nil {
			return invalid("the offset %q is not a whole number of 64 bits", args[2])
		}
		request.Group, request.Topic, request.To.Offset, flags.yes = args[0], args[1], &offset, true
		flags.byBroker = request.Broker != ""
		return a.runChange(command.Context(), flags, jsonChange(resetPath, &request, &request.ChangeOptions))
	}
	return command
}

func (a *app) offsetCloneCommand() *cobra.Command {
	var request api.CloneRequest
	command := &cobra.Command{
		Use: "clone SOURCE TARGET", Short: "Replace a group's offsets with a copy of another's", Args: cobra.ExactArgs(2),
		Long:    "Replaces the target's offsets with a copy of the source's. A new target also gets the source's settings.\nA job then gives the target the source's unfinished retries as they come due.",
		Example: "  gantryctl offset clone billing audit --dry-run\n  gantryctl offset clone billing audit --topic orders --yes",
	}
	flags := addChangeFlags(command)
	topics := addTopicsFlag(command.Flags())
	command.Flags().BoolVar(&request.SubscribedOnly, "subscribed-only", false, "if the source is online, skip the topics it no longer subscribes to")
	command.Flags().BoolVar(&request.OffsetsOnly, "offsets-only", false, "leave the source's unfinished retries behind")
	command.RunE = func(command *cobra.Command, args []string) error {
		request.Source, request.Target = args[0], args[1]
		var several []string
		if request.Topic, several = topics.fields(); several != nil {
			request.Topics = &several
		}
		return a.runChange(command.Context(), flags, jsonChange("/v1/offsets/clone", &request, &request.ChangeOptions))
	}
	return command
}

func (a *app) offsetRestoreCommand() *cobra.Command {
	var request api.RestoreRequest
	var at string
	command := &cobra.Command{
		Use: "restore --group GROUP --at TIME", Short: "Put a group back where it stood at a time", Args: cobra.NoArgs,
		Long:    "Puts a group back where it stood at the last checkpoint before a time.\nWrite the time as " + timeForms + ".",
		Example: "  gantryctl offset restore --group billing --at 2h\n  gantryctl offset restore --group billing --at '2026-01-31 09:00' --dry-run",
	}
	flags := addChangeFlags(command)
	command.Flags().StringVar(&request.Group, "group", "", "the group")
	topics := addTopicsFlag(command.Flags())
	command.Flags().StringVar(&at, "at", "", "the time")
	_ = command.MarkFlagRequired("group")
	_ = command.MarkFlagRequired("at")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		request.Topic, request.Topics = topics.fields()
		if request.At, request.AgoMillis, err = a.timeFields("--at", at); err != nil {
			return err
		}
		return a.runChange(command.Context(), flags, jsonChange("/v1/offsets/restore", &request, &request.ChangeOptions))
	}
	return command
}
