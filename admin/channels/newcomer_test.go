package channels_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/cluster"
)

// newcomer is a node that learns the membership after being asked for it some times,
// and reaches no peer.
type newcomer struct {
	cluster.Transport
	asksLeft atomic.Int64
}

func (*newcomer) Self() cluster.Member           { return cluster.Member{ID: "n2"} }
func (*newcomer) Leader() string                 { return "" }
func (*newcomer) Handle(string, cluster.Handler) {}

func (*newcomer) Call(context.Context, cluster.Member, string, []byte) ([]byte, error) {
	return nil, errors.New("no answer")
}

func (n *newcomer) Members() []cluster.Member {
	if n.asksLeft.Add(-1) >= 0 {
		return nil
	}
	return []cluster.Member{{ID: "n1"}, n.Self()}
}

func TestANodeThatKnowsNoPeersYetDoesNotClaimToHaveHeardFromAll(t *testing.T) {
	var node newcomer
	node.asksLeft.Store(1 << 30)
	registry := channels.Start(channels.Config{Cluster: &node, Transport: &node, Logger: hclog.NewNullLogger()})
	defer registry.Close()
	assert.Equal(t, []string{channels.AllOtherNodes}, registry.Refresh(t.Context()))

	node.asksLeft.Store(1)
	assert.Equal(t, []string{"n1"}, registry.Refresh(t.Context()), "it waits for a membership that is on its way")
}
