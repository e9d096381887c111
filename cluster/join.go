package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
)

const (
	joinInterval        = 100 * time.Millisecond
	introductionTimeout = time.Second
)

// admission guards the one step from an empty data directory to a member's.
type admission struct {
	mu      sync.Mutex
	waiting atomic.Pointer[string]
}

type introduction struct {
	// Admit is the id of a cluster whose leader is adding the node.
	Admit string `json:"admit,omitempty"`
}

// acquaintance is a node's answer to an introduction.
type acquaintance struct {
	Identity identity `json:"identity"`
	Peers    []Member `json:"peers"` // as configured now
	Address  string   `json:"address"`
	Level    int      `json:"level"`
}

// Waiting says what Start is waiting for.
func (n *Node) Waiting() string {
	if reason := *n.aside.Load(); reason != "" {
		return reason
	}
	if reason := n.admission.waiting.Load(); reason != nil {
		return *reason
	}
	return "this node is starting"
}

func (n *Node) serveIntroduction(_ context.Context, request introduction) (acquaintance, error) {
	var err error
	if request.Admit != "" {
		err = n.settle(request.Admit, nil)
	}
	return acquaintance{Identity: n.dir.identity(), Peers: n.cfg.Peers, Address: n.cfg.Self.Address, Level: fsm.Level}, err
}

func (n *Node) introduce(ctx context.Context, to Member, request introduction) (acquaintance, error) {
	ctx, cancel := context.WithTimeout(ctx, introductionTimeout)
	defer cancel()
	return callJSON[acquaintance](request, func(data []byte) ([]byte, error) { return n.cfg.Transport.Introduce(ctx, to, data) })
}

// meetPeers returns the answers of the other configured peers, and for each of
// the rest why it gave none.
func (n *Node) meetPeers(ctx context.Context) (met []acquaintance, absent []string) {
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, peer := range n.cfg.Peers {
		if peer.ID == n.cfg.Self.ID {
			continue
		}
		asking.Go(func() {
			answer, err := n.introduce(ctx, peer, introduction{})
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				absent = append(absent, fmt.Sprintf("%s (%v)", peer.ID, err))
			} else {
				met = append(met, answer)
			}
		})
	}
	asking.Wait()
	slices.Sort(absent)
	return met, absent
}

// join returns once the data directory belongs to a cluster.
func (n *Node) join(ctx context.Context) error {
	var logged time.Time
	for n.ClusterID() == "" {
		reason, err := n.tryFounding(ctx)
		if err != nil || reason == "" {
			return err
		}
		if old := n.admission.waiting.Swap(&reason); time.Since(logged) > 10*time.Second || *old != reason && time.Since(logged) > time.Second {
			n.log.Warn(reason)
			logged = time.Now()
		}
		if !wait.Pause(ctx, joinInterval) {
			return context.Cause(ctx)
		}
	}
	return nil
}

// tryFounding founds the cluster if it can, or else says what it waits for.
//
// It needs all peers, not a majority: two wiped nodes out of three look just
// like a new cluster whose third node is late.
func (n *Node) tryFounding(ctx context.Context) (waiting string, _ error) {
	self := n.dir.identity()
	met, absent := n.meetPeers(ctx)
	founders := map[string]string{self.Node: self.Incarnation}
	for _, peer := range met {
		switch id := peer.Identity; {
		case id.Cluster != "" && id.Founders[self.Node] == self.Incarnation:
			return "", n.settle(id.Cluster, id.Founders)
		case id.Cluster != "":
			return fmt.Sprintf("%s is empty but cluster %s exists, so this node may not vote until it is added: run "+
				"`gantryctl member replace %s` if it was a member, or else `gantryctl member add %s %s`",
				n.dir.path, id.Cluster, self.Node, self.Node, n.cfg.Self.Address), nil
		case !slices.Equal(sortedMembers(peer.Peers), sortedMembers(n.cfg.Peers)):
			waiting = fmt.Sprintf("cannot found the cluster: --peers must be the same on every node, but %s has %v", id.Node, peer.Peers)
		}
		founders[peer.Identity.Node] = peer.Identity.Incarnation
	}
	switch {
	case waiting != "":
		return waiting, nil
	case len(absent) > 0:
		return "a new cluster needs all its nodes once; waiting for " + strings.Join(absent, ", "), nil
	case len(founders) != len(n.cfg.Peers):
		return fmt.Sprintf("--peers does not list this node, %s, and names no running cluster", self.Node), nil
	}
	digest := sha256.New()
	for _, id := range slices.Sorted(maps.Keys(founders)) {
		fmt.Fprintf(digest, "%s=%s\n", id, founders[id])
	}
	return "", n.settle(hex.EncodeToString(digest.Sum(nil)[:8]), founders)
}

func sortedMembers(members []Member) []Member {
	return slices.SortedFunc(slices.Values(members), func(a, b Member) int { return strings.Compare(a.ID, b.ID) })
}

// settle makes the data directory a member's: a founder's, or with no founders
// that of a newcomer, whose log the leader fills.
func (n *Node) settle(cluster string, founders map[string]string) error {
	n.admission.mu.Lock()
	defer n.admission.mu.Unlock()
	id := n.dir.identity()
	if id.Cluster != "" {
		if id.Cluster != cluster {
			return fmt.Errorf("%s already belongs to cluster %s", n.dir.identityPath(), id.Cluster)
		}
		return nil
	}
	if founders != nil {
		var configuration raft.Configuration
		for _, peer := range sortedMembers(n.cfg.Peers) {
			configuration.Servers = append(configuration.Servers, raft.Server{ID: raft.ServerID(peer.ID), Address: raft.ServerAddress(peer.Address)})
		}
		// The log comes first, so a crash here is mended by doing it all again.
		err := raft.BootstrapCluster(n.raftConfig(), n.dir.store, n.dir.store, n.dir.snapshots, nil, configuration)
		if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
			return fmt.Errorf("found the cluster: %w", err)
		}
	}
	id.Cluster, id.Founders, id.Peers = cluster, founders, sortedMembers(n.cfg.Peers)
	n.log.Info("joined the cluster", "cluster", cluster)
	return n.dir.saveIdentity(id)
}

// checkPeersFlag catches a data directory from a cluster at other addresses,
// which would otherwise talk to its old peers, or lead alone.
func (n *Node) checkPeersFlag() error {
	members := n.Members()
	others := slices.DeleteFunc(slices.Clone(n.cfg.Peers), func(m Member) bool { return m.ID == n.cfg.Self.ID })
	known := slices.ContainsFunc(others, func(m Member) bool { return slices.Contains(members, m) })
	if known || len(others) == 0 || slices.Equal(sortedMembers(n.cfg.Peers), n.dir.identity().Peers) {
		return nil
	}
	return n.wrongCluster(fmt.Sprintf("whose members are %v, and --peers names none of them", members))
}

// watchForOtherCluster stops a node whose configured peers turn out to form
// another cluster. It looks until the node has caught up with its own.
func (n *Node) watchForOtherCluster() {
	for wait.Pause(n.ctx, introductionTimeout) && !n.CaughtUp() {
		met, _ := n.meetPeers(n.ctx)
		sizes := map[string]int{}
		for _, peer := range met {
			other := peer.Identity.Cluster
			if sizes[other]++; other != "" && other != n.ClusterID() && sizes[other] > len(n.cfg.Peers)/2 {
				n.stop(n.wrongCluster("but most of --peers belong to cluster " + other))
			}
		}
	}
}

func (n *Node) wrongCluster(evidence string) error {
	return fmt.Errorf("%s: the directory belongs to cluster %s, %s; correct --data-dir or --peers, or empty the directory and run `gantryctl member replace`",
		n.dir.identityPath(), n.ClusterID(), evidence)
}
