package attach

import (
	"context"
	"maps"
	"slices"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting/body"
)

// memberPollBatch is how many groups are asked about in a round with no reason but their turn.
const memberPollBatch = 128

// memberPoll is what finding each group's owner carries from one round to the next.
type memberPoll struct {
	turn    int
	relayed map[string][]string
}

func (w *watcher) relayedMembers(ctx context.Context) map[string][]string {
	registry := w.reconciler.cfg.Channels
	registry.Refresh(ctx)
	members := map[string][]string{}
	for _, group := range registry.Consumers() {
		members[group] = registry.Members(channels.Group{Name: group}).IDs()
	}
	return members
}

// pollMembers finds out who consumes in the groups for which that may have changed or
// matters now. The broker lists relayed members too, and a moment longer than Gantry does,
// so a member is direct only if Gantry lists it neither before nor after.
func (w *watcher) pollMembers(ctx context.Context, state *fsm.State, p *poll) error {
	before := w.relayedMembers(ctx)
	groups := w.memberPoll.due(state, p, before)
	setToPOP := map[string]bool{}
	var err error
	if p.runtime.Version5 && len(groups) > 0 {
		if setToPOP, err = p.client.GroupsSetToPOP(ctx); err != nil {
			return err
		}
	}
	topics := map[string][]string{}
	for row := range p.Offsets {
		if _, configured := p.Topics[row.Topic]; configured && !fsm.IsRetryOf(row.Group, row.Topic) {
			topics[row.Group] = append(topics[row.Group], row.Topic)
		}
	}
	counts, err := forEach(ctx, groups, func(ctx context.Context, group string) (count memberCount, err error) {
		count.ConsumerConnections, err = p.client.Consumers(ctx, group)
		count.pops = setToPOP[group] || count.ConsumeType == "CONSUME_POP" || p.Groups[group].LiteTopic() != ""
		if p.runtime.Version5 && err == nil {
			count.proxied = w.reconciler.proxiedMembers(ctx, group)
			err = count.findUnlisted(ctx, p.client, state.Ownership(w.name, group), topics[group])
		}
		return count, err
	})
	if err != nil {
		return err
	}
	p.relayed, p.owners = w.relayedMembers(ctx), map[string]fsm.Ownership{}
	for i, group := range groups {
		known := slices.Concat(w.memberPoll.relayed[group], before[group], p.relayed[group])
		a := counts[i].judge(state.Ownership(w.name, group), known, len(p.relayed[group]) > 0)
		a.Unlisted = a.Unlisted && state.Level() >= fsm.JobLevel
		p.owners[group] = a
	}
	w.memberPoll.relayed = before
	return nil
}

// findUnlisted works out whether a group pops, and whether it may be behind a proxy that cannot be asked.
func (count *memberCount) findUnlisted(ctx context.Context, client *rocketmq.Client, before fsm.Ownership, topics []string) (err error) {
	anyTopic := func(test func(context.Context, string, string) (bool, error)) (found bool) {
		for _, topic := range topics {
			if !found && err == nil {
				found, err = test(ctx, before.Group, topic)
			}
		}
		return found
	}
	listed, behind := len(count.Connections) > 0, count.proxied.Members
	readsRetries := len(behind.Subscribing(fsm.RetryTopic(before.Group))) > 0
	count.unlisted = len(behind) > 0 || count.proxied.unasked && !listed && anyTopic(client.Subscribes)
	switch {
	case count.pops, readsRetries:
	case len(behind) > 0 && behind[0].Mode.ConsumeType != body.Pulling && behind[0].Mode.MessageModel != body.Broadcasting:
		count.pops = true // Only gRPC has push consumers that do not.
	case listed:
		count.pops = anyTopic(client.Pops)
	case before.Owner == fsm.OwnerPOP: // It keeps that owner until it is seen to pull.
		count.pops = len(behind) == 0 || anyTopic(client.Pops) || !anyTopic(client.Subscribes)
	default:
		count.pops = anyTopic(client.Pops) || anyTopic(client.HasPopped)
	}
	return err
}

func (c *memberPoll) due(state *fsm.State, p *poll, relayed map[string][]string) []string {
	due := map[string]bool{}
	for group := range relayed {
		_, due[group] = p.Groups[group]
	}
	for key, row := range p.Offsets {
		if !slices.Equal(row.Offsets, state.Row(key).Offsets) && state.Ownership(key.Broker, key.Group).Direct == 0 {
			due[key.Group] = true
		}
	}
	for d := range state.Deliveries(p.listing.Broker) {
		due[d.Group] = len(d.Queues) > 0 || due[d.Group]
	}
	all := slices.Sorted(maps.Keys(p.Groups))
	for range min(memberPollBatch, len(all)) {
		c.turn = (c.turn + 1) % len(all)
		due[all[c.turn]] = true
	}
	maps.DeleteFunc(due, func(_ string, isDue bool) bool { return !isDue })
	return slices.Sorted(maps.Keys(due))
}

// memberCount is what a broker and the proxies say of one group's consumers.
type memberCount struct {
	body.ConsumerConnections
	proxied        proxied
	pops, unlisted bool
}

// judge leaves a group that has no members with the owner that it had.
func (count memberCount) judge(a fsm.Ownership, relayedIDs []string, hasRelayed bool) fsm.Ownership {
	relayed, direct := map[string]bool{}, map[string]bool{}
	for _, id := range relayedIDs {
		relayed[id] = true
	}
	for _, c := range count.Connections {
		if !relayed[c.ClientID] {
			direct[c.ClientID] = true
		}
	}
	for _, id := range count.proxied.IDs() {
		direct[id] = true
	}
	switch a.Direct, a.Unlisted = len(direct), count.unlisted; {
	case count.pops:
		a.Owner = fsm.OwnerPOP
	case a.Bypassed():
		a.Owner = fsm.OwnerBroker
	case hasRelayed:
		a.Owner = fsm.OwnerGantry
	}
	return a
}
