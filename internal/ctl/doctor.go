package ctl

import (
	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

func (a *app) groupDoctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor GROUP", Short: "Find out why a group is stuck", Args: cobra.ExactArgs(1),
		Long:    "Examines a group's members, queues, locks and offsets, and says what to do about each fault.\nExits with 5 if there is any.",
		Example: "  gantryctl group doctor billing",
		RunE: func(command *cobra.Command, args []string) error {
			diagnosis, err := getWithin[api.Diagnosis](command.Context(), a.client, groupPath(args[0])+"/doctor", changeTimeout)
			if err != nil {
				return err
			}
			show(a, diagnosis, func() { a.printDiagnosis(diagnosis) })
			if len(diagnosis.Findings) > 0 {
				return incompleteError(count(len(diagnosis.Findings), "finding"))
			}
			return nil
		},
	}
}

func (a *app) printDiagnosis(diagnosis api.Diagnosis) {
	byBroker := namesBrokers(diagnosis.Queues, func(q api.QueueReport) string { return q.Broker })
	t := a.newTable("TOPIC", columnIf(byBroker, "BROKER"), "QUEUE", "STORED", "OWNER", "OWNER'S OFFSET", "LOCKED BY")
	for _, q := range diagnosis.Queues {
		if len(q.Owners) == 0 {
			t.row(q.Topic, q.Broker, q.ID, offsetText(q.Stored), "", "", q.LockHolder)
		}
		for _, owner := range q.Owners {
			t.row(q.Topic, q.Broker, q.ID, offsetText(q.Stored), owner.ClientID, offsetText(owner.Offset), q.LockHolder)
		}
	}
	t.print()
	for _, finding := range diagnosis.Findings {
		a.say("")
		a.say("[%s] %s", finding.Kind, finding.Message)
		a.say("  %s", finding.Advice)
	}
	if len(diagnosis.Findings) == 0 {
		a.say("")
		a.say("Nothing is wrong with group %s.", diagnosis.Group)
	}
}
