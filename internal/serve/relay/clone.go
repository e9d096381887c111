package relay

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/remoting"
)

const methodCloneID cluster.Method[cloneStep, string] = "clone-id"

const (
	// cloneStepTime is how long a tool may take to get from one broker name to the next.
	cloneStepTime = 10 * time.Second
	// cloneIDTimeout is what a clone waits for a silent node.
	cloneIDTimeout = 300 * time.Millisecond
	maxCloneCalls  = 4096
)

// cloneCalls are the recent calls of tools. A tool sends CLONE_GROUP_OFFSET to each broker name in turn, and
// the first already clones on all, in one entry. So all of a call's steps get one request id.
// Each may reach another node, and any node may die in between, so every node hears of all.
type cloneCalls struct {
	mu     sync.Mutex
	recent map[cloneKey]cloneCall
}

// cloneKey has no address, which behind a balancer says nothing.
type cloneKey struct {
	Account string           `json:"account"`
	Request api.CloneRequest `json:"request"`
}

type cloneCall struct {
	id       string
	lastStep time.Time
	brokers  []string
}

type cloneStep struct {
	cloneKey
	Broker string `json:"broker"`
	// ID is for the call, if this step begins one.
	ID string `json:"id"`
}

// CloneOnce serves CLONE_GROUP_OFFSET, once for all the steps of a call.
func (s *Session) CloneOnce(c *session.Call) (*remoting.Command, error) {
	return s.CloneUnder(c, func(request api.CloneRequest) string {
		key := cloneKey{Account: c.Actor().Audit().Actor, Request: request}
		return s.cloneID(c.Ctx, cloneStep{cloneKey: key, Broker: s.Broker, ID: "tool-" + rand.Text()})
	})
}

// cloneID returns the id of the call that a step belongs to, if any node knows of one.
func (s *Session) cloneID(ctx context.Context, step cloneStep) string {
	ctx, cancel := context.WithTimeout(ctx, cloneIDTimeout)
	defer cancel()
	members := s.Node.Members()
	ids := make([]string, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		if member.ID == s.Node.Self().ID {
			ids[i], _ = s.relay.clones.join(ctx, step)
		} else {
			asking.Go(func() { ids[i], _ = methodCloneID.Call(ctx, s.relay.transport, member, step) }) // Another node knows as much.
		}
	}
	asking.Wait()
	if i := slices.IndexFunc(ids, func(id string) bool { return id != "" && id != step.ID }); i >= 0 {
		return ids[i]
	}
	return step.ID
}

// join adds a step to the call under way. A broker name that comes again begins the next.
func (calls *cloneCalls) join(_ context.Context, step cloneStep) (id string, _ error) {
	calls.mu.Lock()
	defer calls.mu.Unlock()
	if calls.recent == nil {
		calls.recent = map[cloneKey]cloneCall{}
	}
	maps.DeleteFunc(calls.recent, func(_ cloneKey, c cloneCall) bool { return time.Since(c.lastStep) > cloneStepTime })
	call, found := calls.recent[step.cloneKey]
	if !found || slices.Contains(call.brokers, step.Broker) {
		call = cloneCall{id: step.ID}
	}
	call.lastStep, call.brokers = time.Now(), append(call.brokers, step.Broker)
	if found || len(calls.recent) < maxCloneCalls {
		calls.recent[step.cloneKey] = call
	}
	return call.id, nil
}
