package ctl

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

// pathOf stands for the node of a client that is connected to none.
func pathOf(proxy string) string {
	if proxy != "" {
		return "proxy " + proxy
	}
	return "direct"
}

func (a *app) groupCommand() *cobra.Command {
	return noun("group", "Inspect, configure, pause and hand over consumer groups", a.groupListCommand(), a.groupDescribeCommand(), a.groupStatusCommand(), a.groupDoctorCommand(), a.groupSkipCommand(),
		a.groupCreateCommand(), a.groupUpdateCommand(), a.groupDeleteCommand(), a.groupPauseCommand(), a.groupResumeCommand(), a.groupHandoverCommand())
}

func groupPath(name string) string { return "/v1/groups/" + url.PathEscape(name) }

func (a *app) groupListCommand() *cobra.Command {
	var sort string
	command := &cobra.Command{
		Use: "list", Short: "List groups, the furthest behind first", Args: cobra.NoArgs, Example: "  gantryctl group list\n  gantryctl group list --sort name",
		RunE: func(command *cobra.Command, _ []string) error {
			reply, err := get[api.Groups](command.Context(), a.client, "/v1/groups"+queryOf(url.Values{"sort": {sort}}))
			if err != nil {
				return err
			}
			show(a, reply, func() { a.printGroups(reply) })
			a.warnUncounted(reply.UncountedBrokers)
			a.warnUnreachable(reply.UnreachableNodes)
			return nil
		},
	}
	command.Flags().StringVar(&sort, "sort", "lagSeconds", "lagSeconds, lag, deadLetters or name")
	return command
}

func (a *app) groupDescribeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "describe GROUP", Short: "Show a group's stored offsets, its lag, its settings and its members", Args: cobra.ExactArgs(1),
		Example: "  gantryctl group describe billing",
		RunE: func(command *cobra.Command, args []string) error {
			group, err := get[api.Group](command.Context(), a.client, groupPath(args[0]))
			if err != nil {
				return err
			}
			show(a, group, func() { a.printGroup(group) })
			a.warnUnreachable(group.UnreachableNodes)
			a.warnUnreachableBrokers(group.UnreachableBrokers)
			return nil
		},
	}
}

func (a *app) printGroup(group api.Group) {
	switch {
	case group.LiteTopic != "":
		a.say("The group reads the lite topics of %s. Only the brokers keep its offsets.", group.LiteTopic)
	case len(group.Offsets)+len(group.Progress) == 0:
		a.say("No stored offsets.")
	default:
		a.printOffsets(group)
	}
	if p := group.Pause; p != nil {
		a.say("The group is %s. %s paused it at %s.", pauseText(p), cmp.Or(p.Actor, "Somebody"), p.Since.Local().Format(time.RFC3339))
	}
	defer a.printPending(group.Pending, false)
	if group.Losses > 0 {
		a.say("The brokers have lost %s of this group, and Gantry's are shown: see `gantryctl drift --group %s`.", count(group.Losses, "record"), group.Name)
	}
	for _, ownership := range group.Owners {
		a.say("On %s, %s.", ownership.Broker, describeOwner(ownership.Owner))
	}
	a.printGroupSettings(group)
	a.say("")
	switch {
	case len(group.Members) > 0:
		a.printMembers(group.Members)
	case len(group.UnreachableBrokers) > 0:
		a.say("No members found, but not every broker answered.")
	case len(group.UnreachableProxies) > 0:
		a.say("No members found, but no proxy answered: %s.", list(group.UnreachableProxies))
	default:
		a.say("No members online.")
	}
}

func describeOwner(owner string) string {
	switch owner {
	case "gantry":
		return "Gantry keeps the offsets, and writes them through to the broker"
	case "broker":
		return "the broker keeps the offsets, and Gantry follows them"
	case "pop":
		return "this is a POP or gRPC group: the broker keeps the offsets, and messages in flight are not counted"
	default:
		return "the offsets are kept by " + owner
	}
}

func (a *app) printMembers(members []api.Member) {
	t := a.newTable("CLIENT", "LANGUAGE", "ADDRESS", "CONNECTED TO", "TOPICS")
	for _, m := range members {
		connectedTo := list(m.Nodes)
		if m.Direct {
			connectedTo = pathOf(m.Proxy)
		}
		t.row(m.ClientID, m.Language, m.Address, connectedTo, list(m.Topics))
	}
	t.print()
}

func (a *app) groupStatusCommand() *cobra.Command {
	var topic, clientID string
	command := &cobra.Command{
		Use: "status GROUP", Short: "Ask a group's clients for the offsets they hold", Args: cobra.ExactArgs(1),
		Long:    "Asks a group's clients for the offsets that they hold in memory.\nExits with 5 if a client, a node or a broker gave no answer.",
		Example: "  gantryctl group status billing\n  gantryctl group status billing --topic orders --client 10.0.0.7@4711",
		RunE: func(command *cobra.Command, args []string) error {
			query := url.Values{"topic": {topic}, "client": {clientID}}
			status, err := get[api.ConsumerStatus](command.Context(), a.client, groupPath(args[0])+"/status"+queryOf(query))
			if err != nil {
				return err
			}
			if clientID != "" && len(status.Clients)+len(status.Missed)+len(status.UnreachableBrokers) == 0 {
				return fmt.Errorf("group %s has no client %q; `gantryctl group describe %s` lists them", args[0], clientID, args[0])
			}
			show(a, status, func() { a.printStatus(status) })
			return whatWasMissed(status)
		},
	}
	command.Flags().StringVar(&topic, "topic", "", "ask about this topic only")
	command.Flags().StringVar(&clientID, "client", "", "ask this client id only")
	return command
}

func (a *app) printStatus(status api.ConsumerStatus) {
	t := a.newTable("CLIENT", "ASKED BY", "TOPIC", "BROKER", "QUEUE", "OFFSET")
	for _, client := range status.Clients {
		client.Node = cmp.Or(client.Node, pathOf(client.Proxy))
		if len(client.Offsets) == 0 {
			t.row(client.ClientID, client.Node, "", "", "", "")
		}
		for _, o := range client.Offsets {
			t.row(client.ClientID, client.Node, o.Topic, o.Broker, o.ID, offsetText(api.Offset(o.Offset)))
		}
	}
	t.print()
}

func whatWasMissed(status api.ConsumerStatus) error {
	var missed []string
	for _, client := range status.Missed {
		missed = append(missed, printable(fmt.Sprintf("client %s: %s", client.ClientID, client.Reason)))
	}
	for _, node := range status.UnreachableNodes {
		missed = append(missed, fmt.Sprintf("node %s is unreachable", node))
	}
	for _, broker := range status.UnreachableBrokers {
		missed = append(missed, printable(fmt.Sprintf("broker %s is unreachable", broker)))
	}
	for _, proxy := range status.UnreachableProxies {
		missed = append(missed, printable(fmt.Sprintf("proxy %s is unreachable", proxy)))
	}
	if len(missed) == 0 {
		return nil
	}
	return incompleteError("the answer may be partial:\n  " + strings.Join(missed, "\n  "))
}
