package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/words"
	"github.com/gantrymq/gantry/remoting/body"
)

// Unreachable returns the findings for nodes and brokers that gave no answer.
func Unreachable(nodes, brokers []string) []api.Finding {
	var e Examination
	e.checkReach(nodes, brokers)
	return e.After(Examination{}).Diagnosis().Findings
}

func (e *Examination) checkReach(nodes, brokers []string) {
	for _, node := range nodes {
		e.report(api.FindingUnreachableNode, "Run `gantryctl cluster status`, and bring the node back.",
			"node %s is unreachable, so clients connected only there were not examined", node)
	}
	for _, name := range brokers {
		e.report(api.FindingUnreachableBroker, "Run `gantryctl broker list`, and bring the broker back.",
			"broker %s is unreachable, so its queues stand still and its direct clients were not examined", name)
	}
}

func (e *Examination) checkGroup(facts Facts) {
	e.checkReach(facts.UnreachableNodes, facts.UnreachableBrokers)
	e.checkPause(facts)
	const start = "Start a consumer, and check its group name and name server address."
	pause, _ := facts.State.Pause(facts.Group)
	switch waiting := lag.Sum(facts.Queues).Messages; {
	case facts.State.LiteTopic(facts.Group) != "" && len(facts.Clients) > 0:
		e.report(api.FindingCannotTell, "Ask its brokers, with `mqadmin getLiteGroupInfo`.", "cannot tell how far the group is behind on the lite topics of %s", facts.State.LiteTopic(facts.Group))
	case len(facts.Clients) > 0, pause.Successor != "":
	case len(facts.UnreachableProxies) > 0 && (facts.State.PopsAnywhere(facts.Group) || waiting > 0):
		e.report(api.FindingUnreachableProxy, "Bring a proxy back, or give every node the proxies' remoting addresses with --proxies.",
			"no proxy answers, so the members behind them were not examined: %s", words.Abridge(facts.UnreachableProxies))
	case slices.ContainsFunc(facts.UnreachableBrokers, func(broker string) bool { return facts.State.Ownership(broker, facts.Group).Direct > 0 }):
		// Its members were last seen there, and that broker is a finding already.
	case waiting > 0:
		e.report(api.FindingNoMembers, start, "no consumer is online, and the lag is %d", waiting)
	case !facts.AmongAll:
		e.report(api.FindingNoMembers, start, "no consumer is online")
	}
}

func (e *Examination) checkPause(facts Facts) {
	resume := "Run `gantryctl group resume " + facts.Group + "`"
	job, handingOver := facts.State.HandoverOf(facts.Group)
	switch p, paused := facts.State.Pause(facts.Group); {
	case handingOver:
		e.report(api.FindingPaused, fmt.Sprintf("Wait for it, or roll it back with `gantryctl job cancel %d`.", job.ID), "%s", words.Sentences(
			fmt.Sprintf("the group is paused while job %d hands %s over to %s", job.ID, job.Handover.Source, job.Handover.Target), job.Problem))
	case p.Successor != "":
		e.report(api.FindingPaused, "Delete the group once it is no longer needed, or go back with `gantryctl group handover "+p.Successor+" "+p.Group+"`.",
			"the group is paused, since it was handed over to %s", p.Successor)
	case p.UntilMillis != 0:
		e.report(api.FindingPaused, resume+", or wait.", "the group is paused until %s", time.UnixMilli(p.UntilMillis).UTC().Format(time.RFC3339))
	case paused:
		e.report(api.FindingPaused, resume+", unless it waits for a handover.", "the group has been paused since %s", time.UnixMilli(p.Audit.UnixMillis).UTC().Format(time.RFC3339))
	case facts.State.Disabled(facts.Group):
		e.report(api.FindingDisabled, resume+".", "the group has consumeEnable off, so its pulls are refused")
	}
}

func (e *Examination) checkClient(client Client, pops bool) {
	answering := slices.DeleteFunc(slices.Clone(client.Connections), func(c Connection) bool { return c.Missed != "" })
	switch {
	case client.Proxied() && pops: // A proxy drops a client that has gone silent.
	case client.LostAt != "":
		e.report(api.FindingSilentClient, "Wait: it keeps its queues for 45 s in case it returns, and the others then take them.",
			"client %s lost its connection to node %s", client.ClientID, client.LostAt)
	case client.Silent():
		e.report(api.FindingSilentClient, "Look for a long pause or a deadlock in that process, or restart it: nobody else takes its queues while it stays connected.",
			"client %s at %s gives no answer: %s", client.ClientID, client.Address, client.Connections[0].Missed)
	case e.attached && client.Mode.MessageModel == body.Broadcasting && !client.Detailed():
		e.report(api.FindingCannotTell, "Ask its broker, with `mqadmin consumerStatus`.", "cannot tell how broadcasting client %s is doing: it does not say what it holds", client.ClientID)
	case client.GaveOffsets && len(answering) == 0:
		answering = slices.DeleteFunc(slices.Clone(client.Connections), func(c Connection) bool { return c.LostAt != "" })
	}
	for i, a := range answering {
		if j := slices.IndexFunc(answering[:i], func(b Connection) bool { return differentProcesses(a, b) }); j >= 0 {
			addresses := slices.Sorted(slices.Values([]string{a.Address, answering[j].Address}))
			e.report(api.FindingClashingID, "Give each process its own instanceName: those that share an id all take the same queues.",
				"client id %s is used by more than one process, at %s and %s", client.ClientID, addresses[0], addresses[1])
			break
		}
	}
}

// differentProcesses tells two connections with one client id apart. A single
// process has one to each node for each broker name, from one host, and has one start time.
func differentProcesses(a, b Connection) bool {
	if a.Info != nil && b.Info != nil && a.Info.Properties.StartMillis != "" && b.Info.Properties.StartMillis != "" {
		return a.Info.Properties != b.Info.Properties
	}
	hostA, _, _ := net.SplitHostPort(a.Address)
	hostB, _, _ := net.SplitHostPort(b.Address)
	return a.Node == b.Node && a.Broker == b.Broker || hostA != hostB
}

func (e *Examination) checkSubscriptions(clients []Client) {
	byInterest := map[string][]string{}
	for _, client := range clients {
		for _, connection := range client.Channels {
			interest := describeInterest(connection.Mode, connection.Subscriptions)
			if !slices.Contains(byInterest[interest], client.ClientID) {
				byInterest[interest] = append(byInterest[interest], client.ClientID)
			}
		}
	}
	if len(byInterest) < 2 {
		return
	}
	var parts []string
	for _, interest := range slices.Sorted(maps.Keys(byInterest)) {
		who := byInterest[interest][0]
		if others := len(byInterest[interest]) - 1; others > 0 {
			who += fmt.Sprintf(" and %d more", others)
		}
		parts = append(parts, who+" on "+interest)
	}
	e.report(api.FindingSubscriptions, "Give every member the same topics and filters, or split the group: a queue that falls to a member which does not want its messages loses them.",
		"members subscribe differently: %s", strings.Join(parts, "; "))
}

// describeInterest leaves out the retry topic, which only push consumers add.
func describeInterest(mode body.ConsumeMode, subscriptions []body.Subscription) string {
	var parts []string
	for _, s := range subscriptions {
		if _, isRetry := fsm.RetryGroup(s.Topic); !isRetry {
			parts = append(parts, fmt.Sprintf("%s (%.200s)", s.Topic, normalFilter(s)))
		}
	}
	if mode.MessageModel == body.Broadcasting {
		parts = append(parts, "broadcasting")
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}

// normalFilter makes "b || a" and "a||b" look alike.
func normalFilter(s body.Subscription) string {
	if s.ExpressionType != "" && s.ExpressionType != "TAG" {
		return s.Expression
	}
	tags := strings.Split(s.Expression, "||")
	for i, tag := range tags {
		tags[i] = strings.TrimSpace(tag)
	}
	slices.Sort(tags)
	return cmp.Or(strings.Join(tags, " || "), "*")
}
