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

// censusBatch is how many groups are asked about in a round with no reason but their turn.
const censusBatch = 128

// census is what finding each group's author carries from one round to the next.
type census struct {
	turn    int
	relayed map[string][]string
}

func (w *watcher) relayedMembers(ctx context.Context) map[string][]string {
	registry := w.keeper.cfg.Channels
	registry.Refresh(ctx)
	members := map[string][]string{}
	for _, group := range registry.Consumers() {
		members[group] = registry.Members(channels.Group{Name: group}).IDs()
	}
	return members
}

// takeCensus finds out who consumes in the groups for which that may have changed or
// matters now. The broker lists relayed members too, and a moment longer than Gantry does,
// so a member is direct only if Gantry lists it neither before nor after.
func (w *watcher) takeCensus(ctx context.Context, state *fsm.State, l *look) error {
	before := w.relayedMembers(ctx)
	groups := w.census.due(state, l, before)
	setToPOP := map[string]bool{}
	var err error
	if l.runtime.Version5 && len(groups) > 0 {
		if setToPOP, err = l.client.GroupsSetToPOP(ctx); err != nil {
			return err
		}
	}
	topics := map[string][]string{}
	for row := range l.Offsets {
		topics[row.Group] = append(topics[row.Group], row.Topic)
	}
	counts, err := forEach(ctx, groups, func(ctx context.Context, group string) (count headCount, err error) {
		count.ConsumerConnections, err = l.client.Consumers(ctx, group)
		count.pops = setToPOP[group] || count.ConsumeType == "CONSUME_POP"
		if l.runtime.Version5 && !count.pops && err == nil {
			idle := len(count.Connections) == 0
			// A group keeps its author while it has no members, so there is nothing to ask.
			if count.pops = idle && state.Authorship(w.name, group).Author == fsm.AuthorPOP; !count.pops {
				count.pops, err = popsAny(ctx, l.client, group, topics[group], idle)
			}
		}
		return count, err
	})
	if err != nil {
		return err
	}
	l.relayed, l.authors = w.relayedMembers(ctx), map[string]fsm.Authorship{}
	for i, group := range groups {
		known := slices.Concat(w.census.relayed[group], before[group], l.relayed[group])
		l.authors[group] = counts[i].judge(state.Authorship(w.name, group), known, len(l.relayed[group]) > 0)
	}
	w.census.relayed = before
	return nil
}

// popsAny goes by the distant past only for an idle group, so one that has left POP is let go.
func popsAny(ctx context.Context, client *rocketmq.Client, group string, topics []string, idle bool) (pops bool, err error) {
	for _, topic := range topics {
		if _, isRetry := fsm.RetryGroup(topic); isRetry {
			continue
		}
		if pops, err = client.Pops(ctx, group, topic); idle && !pops && err == nil {
			pops, err = client.HasPopped(ctx, group, topic)
		}
		if pops || err != nil {
			break
		}
	}
	return pops, err
}

func (c *census) due(state *fsm.State, l *look, relayed map[string][]string) []string {
	due := map[string]bool{}
	for group := range relayed {
		_, due[group] = l.Groups[group]
	}
	for key, row := range l.Offsets {
		if !slices.Equal(row.Offsets, state.Row(key).Offsets) && state.Authorship(key.Broker, key.Group).Direct == 0 {
			due[key.Group] = true
		}
	}
	for d := range state.Deliveries(l.listing.Broker) {
		due[d.Group] = len(d.Queues) > 0 || due[d.Group]
	}
	all := slices.Sorted(maps.Keys(l.Groups))
	for range min(censusBatch, len(all)) {
		c.turn = (c.turn + 1) % len(all)
		due[all[c.turn]] = true
	}
	maps.DeleteFunc(due, func(_ string, isDue bool) bool { return !isDue })
	return slices.Sorted(maps.Keys(due))
}

// headCount is what a broker says of one group's consumers.
type headCount struct {
	body.ConsumerConnections
	pops bool
}

// judge leaves a group that has no members with the author that it had.
func (count headCount) judge(a fsm.Authorship, relayedIDs []string, hasRelayed bool) fsm.Authorship {
	relayed, direct := map[string]bool{}, map[string]bool{}
	for _, id := range relayedIDs {
		relayed[id] = true
	}
	for _, c := range count.Connections {
		if !relayed[c.ClientID] {
			direct[c.ClientID] = true
		}
	}
	switch a.Direct = len(direct); {
	case count.pops:
		a.Author = fsm.AuthorPOP
	case a.Direct > 0:
		a.Author = fsm.AuthorBroker
	case hasRelayed:
		a.Author = fsm.AuthorGantry
	}
	return a
}
