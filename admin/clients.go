package admin

import (
	"context"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/internal/words"
)

// Missed names what could not be asked about a group's clients.
type Missed struct{ Nodes, Brokers, Proxies []string }

// String is blank if nothing was missed.
func (m Missed) String() string {
	plain := func(name string) string { return name }
	return words.Sentences(words.List("unreachable nodes:", m.Nodes, plain), words.List("unreachable brokers:", m.Brokers, plain), words.List("unreachable proxies:", m.Proxies, plain))
}

// Consumers returns a group's clients on all nodes, and those that are connected straight to a broker.
func (s *Service) Consumers(ctx context.Context, name string) (channels.Members, Missed) {
	group := channels.Group{Name: name}
	direct, missed := s.findClients(ctx, group)
	return s.channels.Members(group, missed.Nodes...).With(direct), missed
}

// Producers is Consumers for a group of producers.
func (s *Service) Producers(ctx context.Context, name string) (channels.Members, Missed) {
	group := channels.Group{Name: name, Producer: true}
	direct, missed := s.findClients(ctx, group)
	return s.channels.Members(group).With(direct), missed
}

// findClients asks the brokers while it catches up with the other nodes.
func (s *Service) findClients(ctx context.Context, group channels.Group) (direct channels.Members, missed Missed) {
	var asking sync.WaitGroup
	asking.Go(func() { direct, missed = s.brokers.Members(ctx, group) })
	nodes := s.channels.Refresh(ctx)
	asking.Wait()
	missed.Nodes = nodes
	return direct, missed
}

// Ask puts a question to each member, through its node or its broker.
func (s *Service) Ask(ctx context.Context, members channels.Members, question channels.Question, wait time.Duration) []channels.Answer {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	answers := make([]channels.Answer, len(members))
	var relayed channels.Members
	var positions []int
	var asking sync.WaitGroup
	for i, member := range members {
		if member.Direct() {
			asking.Go(func() { answers[i] = s.brokers.Ask(ctx, member, question) })
		} else {
			relayed, positions = append(relayed, member), append(positions, i)
		}
	}
	for n, answer := range s.channels.Ask(ctx, relayed, question, wait) {
		answers[positions[n]] = answer
	}
	asking.Wait()
	return answers
}
