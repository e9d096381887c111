package attach

import (
	"context"
	"slices"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/remoting/body"
)

// memberPoll is what finding each group's owner carries from one round to the next.
type memberPoll struct {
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
	pressing := w.memberPoll.due(state, p, before)
	groups := sorted.Keys(pressing)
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
			// Once every group has had its turn, one that shows no sign of life is taken to be what it was.
			known, dormant := state.Ownership(w.name, group), !pressing[group] && p.sweep.from.Sub(p.since) > maxSweep
			if dormant && !known.Unlisted && len(count.Connections)+len(count.proxied.Members) == 0 {
				count.pops = count.pops || known.Owner == fsm.OwnerPOP
			} else {
				err = count.findUnlisted(ctx, p.client, known, topics[group])
			}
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

// due returns the groups to ask about. It is false for those that are there only because it is their turn.
func (c *memberPoll) due(state *fsm.State, p *poll, relayed map[string][]string) (pressing map[string]bool) {
	pressing = map[string]bool{}
	for group := range p.Groups {
		changed := !slices.Equal(relayed[group], c.relayed[group])
		if changed = changed || p.demand.groups[group] || len(p.Groups) <= fewRecords; changed || p.sweep.reaches(group, len(p.Groups)) {
			pressing[group] = changed
		}
	}
	for key, row := range p.Offsets {
		_, configured := p.Groups[key.Group]
		moved := !slices.Equal(row.Offsets, state.Row(key).Offsets) && state.Ownership(key.Broker, key.Group).Direct == 0
		if moved || configured && p.demand.topics[key.Topic] {
			pressing[key.Group] = true
		}
	}
	for d := range state.Deliveries(p.listing.Broker) {
		if len(d.Queues) > 0 {
			pressing[d.Group] = true
		}
	}
	return pressing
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
