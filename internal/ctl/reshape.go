package ctl

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

func (a *app) brokerAddCommand() *cobra.Command {
	var request api.AddBrokerRequest
	command := &cobra.Command{
		Use: "add BROKER --like OTHER", Short: "Give a new broker name the groups and topics of another", Args: cobra.ExactArgs(1),
		Long:    "Creates the groups, then each topic closed to producers, gives every group offset 0 there, and only then opens the topic.",
		Example: "  gantryctl broker add broker-c --like broker-a",
	}
	command.Flags().StringVar(&request.Like, "like", "", "the broker name to take them from")
	_ = command.MarkFlagRequired("like") // It exists.
	addRemapFlag(command, &request.RemapKeys)
	run := a.addJobFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		request.Broker = args[0]
		return run(command.Context(), jsonChange("/v1/brokers/add", &request, &request.ChangeOptions))
	}
	return command
}

func (a *app) brokerDrainCommand() *cobra.Command {
	var request api.DrainBrokerRequest
	command := &cobra.Command{
		Use: "drain BROKER", Short: "Take a broker name out of producers' routes, and wait until it is safe to stop", Args: cobra.ExactArgs(1),
		Long: "Closes a broker name's topics to producers, and waits until every group has read them and no retry, delayed message or\n" +
			"transaction is left. The job goes on after Ctrl-C. `gantryctl job cancel` opens the topics again.",
		Example: "  gantryctl broker drain broker-a --dry-run\n  gantryctl broker drain broker-a --yes",
	}
	settings := &settingFlags{FlagSet: command.Flags()}
	settings.BoolVar(&request.Force, "force", false, "go ahead though some topic can be written nowhere else")
	settings.BoolVar(&request.LeaveDeadLetters, "leave-dead-letters", false, "do not wait until its dead letters are redriven")
	settings.addQuiet(&request.QuietMillis)
	addRemapFlag(command, &request.RemapKeys)
	run := a.addJobFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		settings.fill()
		request.Broker = args[0]
		return run(command.Context(), jsonChange("/v1/brokers/drain", &request, &request.ChangeOptions))
	}
	return command
}

// addJobFlags returns what makes a change, and follows its job to the end.
func (a *app) addJobFlags(command *cobra.Command) func(context.Context, changeRequest) error {
	change := addListingFlags(command)
	detach := command.Flags().Bool("detach", false, "return once the job has started")
	return func(ctx context.Context, request changeRequest) error {
		if !*detach {
			change.follow = a.followJob
		}
		done, err := a.makeChange(ctx, change, request)
		if err != nil || !done.Applied || *detach {
			return err
		}
		return outcomeOf(*done.Job)
	}
}

func (a *app) printReshape(j api.Job) {
	a.say("Job %d (%s %s): %s.", j.ID, j.Kind, j.Summary, j.State)
	switch {
	case j.Active() && j.Problem != "":
		a.say("Waiting for: %s.", j.Problem)
	case j.Active():
		a.say("`gantryctl job show %d --follow` follows it.", j.ID)
	case j.State == "failed":
		a.say("Why: %s.", j.Problem)
	case j.State == "cancelled":
		a.say("%s", map[string]string{
			"shrink":       "The queues that were not drained are still read, and take no messages. `gantryctl topic update --queues` opens them again.",
			"add-broker":   "The broker keeps the topics and groups that had reached it.",
			"drain-broker": "Its topics are open to producers again.",
		}[j.Kind])
	case j.Kind == "drain-broker" && j.Problem != "":
		a.say("Broker %s: %s.", j.Broker, j.Problem)
	case j.Kind == "drain-broker":
		a.say("Broker %s is safe to stop. Once it is stopped, `gantryctl broker forget %s` drops it.", j.Broker, j.Broker)
	case j.Kind == "add-broker":
		a.say("Broker %s has the groups and topics. Producers find it within 30 s.", j.Broker)
	}
}
