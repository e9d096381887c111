package ctl

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

// skipWait covers a suspended pull, the 10 s that a client takes to obey, and its next rebalance.
const skipWait = time.Minute

func (a *app) groupSkipCommand() *cobra.Command {
	request := api.SkipRequest{Queue: new(int32)}
	var offset int64
	command := &cobra.Command{
		Use: "skip GROUP", Short: "Park the message that blocks a queue in the dead letters, and move past it", Args: cobra.ExactArgs(1),
		Long: "Copies the group's next message in one queue to its dead letters, reads the copy back, and then moves the queue past it.\n" +
			"Exits with 5, and names the client to restart, if the queue has not gone on within --wait.",
		Example: "  gantryctl group skip billing --topic orders --broker broker-a --queue 2 --offset 4711",
	}
	change, flags := addChangeFlags(command), command.Flags()
	change.wait, flags.Lookup("wait").DefValue = skipWait, skipWait.String()
	flags.StringVar(&request.Topic, "topic", "", "the queue's topic")
	flags.StringVar(&request.Broker, "broker", "", "its broker name, if the topic is on several")
	flags.Int32Var(request.Queue, "queue", 0, "its id")
	flags.Int64Var(&offset, "offset", 0, "refuse unless this is the group's next message")
	required(command, "topic", "queue")
	command.RunE = func(command *cobra.Command, args []string) error {
		if request.Group, change.byBroker = args[0], true; flags.Changed("offset") {
			request.Offset = &offset
		}
		done, err := a.makeChange(command.Context(), change, jsonChange("/v1/offsets/skip", &request, &request.ChangeOptions))
		if err != nil || !done.Applied || change.wait == 0 {
			return err
		}
		var stuck []string
		for _, client := range done.Clients {
			if !client.Moved {
				stuck = append(stuck, client.ClientID)
			}
		}
		if len(stuck) > 0 {
			return incompleteError(fmt.Sprintf("the skip is stored, but the queue has not gone on within %s. Unless `gantryctl group doctor %s` finds the next message blocking it too, restart client %s",
				change.wait, request.Group, strings.Join(stuck, " or ")))
		}
		return nil
	}
	return command
}
