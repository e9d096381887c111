package ctl

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

func (a *app) groupDoctorCommand() *cobra.Command {
	var blockedAfter time.Duration
	command := &cobra.Command{
		Use: "doctor [GROUP]", Short: "Find out why a group is stuck, or examine them all", Args: cobra.MaximumNArgs(1),
		Long: "Examines a group's members, queues, locks and offsets, and says what to do about each fault.\n" +
			"Exits with 5 if there is any, or if it cannot tell.",
		Example: "  gantryctl group doctor billing\n  gantryctl group doctor --blocked-after 5m",
		RunE: func(command *cobra.Command, args []string) error {
			if blockedAfter < time.Second {
				return invalid("--blocked-after is %s; it must be 1s or more", blockedAfter)
			}
			query := ""
			if command.Flags().Changed("blocked-after") {
				query = queryOf(url.Values{"blockedAfter": {blockedAfter.String()}})
			}
			if len(args) == 0 {
				return a.examineAll(command.Context(), query)
			}
			diagnosis, err := getWithin[api.Diagnosis](command.Context(), a.client, groupPath(args[0])+"/doctor"+query, changeTimeout)
			if err != nil {
				return err
			}
			show(a, diagnosis, func() { a.printDiagnosis(diagnosis) })
			return verdictOn(diagnosis.Findings)
		},
	}
	command.Flags().DurationVar(&blockedAfter, "blocked-after", time.Minute, "how long a queue must stay on one message to count as blocked")
	return command
}

func (a *app) examineAll(ctx context.Context, query string) error {
	checkup, err := getWithin[api.Checkup](ctx, a.client, "/v1/doctor"+query, changeTimeout)
	if err != nil {
		return err
	}
	findings := checkup.Findings
	for _, diagnosis := range checkup.Groups {
		findings = append(findings, diagnosis.Findings...)
	}
	show(a, checkup, func() {
		if len(findings) == 0 {
			a.say("Examined %s. Nothing is wrong.", count(checkup.Examined, "group"))
			return
		}
		a.say("Examined %s, of which %d with findings.", count(checkup.Examined, "group"), len(checkup.Groups))
		a.printFindings("", checkup.Findings)
		for _, diagnosis := range checkup.Groups {
			a.printFindings(diagnosis.Group+": ", diagnosis.Findings)
		}
	})
	return verdictOn(findings)
}

func verdictOn(findings []api.Finding) error {
	switch {
	case len(findings) == 0:
		return nil
	case !slices.ContainsFunc(findings, func(f api.Finding) bool { return f.Kind != api.FindingCannotTell }):
		return incompleteError("cannot tell whether anything is wrong")
	default:
		return incompleteError(count(len(findings), "finding"))
	}
}

func (a *app) printDiagnosis(diagnosis api.Diagnosis) {
	byBroker := namesBrokers(diagnosis.Queues, func(q api.QueueReport) string { return q.Broker })
	attached := slices.ContainsFunc(diagnosis.Queues, func(q api.QueueReport) bool { return q.End != nil })
	t := a.newTable("TOPIC", columnIf(byBroker, "BROKER"), "QUEUE", "STORED", columnIf(attached, "END"), columnIf(attached, "LAG"), columnIf(attached, "BEHIND"),
		"OWNER", "OWNER'S OFFSET", "LOCKED BY")
	for _, q := range diagnosis.Queues {
		row := func(owner, offset string) {
			t.row(q.Topic, q.Broker, q.ID, offsetText(q.Stored), known(q.End), known(q.Lag), age(q.LagSeconds), owner, offset, q.LockHolder)
		}
		if len(q.Owners) == 0 {
			row("", "")
		}
		for _, owner := range q.Owners {
			row(owner.ClientID, offsetText(owner.Offset))
		}
	}
	t.print()
	if a.printFindings("", diagnosis.Findings); len(diagnosis.Findings) == 0 {
		a.say("")
		a.say("Nothing is wrong with group %s.", diagnosis.Group)
	}
}

func (a *app) printFindings(prefix string, findings []api.Finding) {
	for _, finding := range findings {
		a.say("")
		a.say("%s[%s] %s", prefix, finding.Kind, finding.Message)
		a.say("  %s", finding.Advice)
	}
}
