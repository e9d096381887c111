package cluster_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
)

func TestACloneAppliesOnceWhenItsReplyIsLost(t *testing.T) {
	leader, follower, _ := startNodes(t, nil)
	_, err := leader.Propose(t.Context(), createOrders())
	require.NoError(t, err)
	leader.commit("billing", 40)
	var once sync.Once
	follower.setTamper(func(_, method string, call func() ([]byte, error)) (reply []byte, err error) {
		if reply, err = call(); method == "propose" {
			once.Do(func() {
				leader.commit("audit", 55)
				reply, err = nil, remoting.ErrClosed
			})
		}
		return reply, err
	})
	result, err := follower.Propose(t.Context(), fsm.CloneOffsets{Source: "billing", Target: "audit"})
	require.NoError(t, err)
	require.EqualValues(t, 2, result.Change)
	require.EqualValues(t, 55, follower.state().Offset(queue("audit", 0)), "the retry must not clone again")
}

func TestAFailedWriteSaysWhetherItMayHaveHappened(t *testing.T) {
	_, unheard, unanswered := startNodes(t, nil)
	unheard.setTamper(func(_, method string, call func() ([]byte, error)) ([]byte, error) {
		if method == "propose" {
			return nil, remoting.ErrNotSent
		}
		return call()
	})
	sent := false
	unanswered.setTamper(func(_, method string, call func() ([]byte, error)) ([]byte, error) {
		if method != "propose" {
			return call()
		}
		if sent {
			return nil, remoting.ErrNotSent // That does not cancel the doubt about the first try.
		}
		_, err := call()
		sent = err == nil
		return nil, remoting.ErrTimeout
	})
	never, perhaps := make(chan error, 1), make(chan error, 1)
	unheard.Commit(fsm.Commit{QueueKey: queue("never", 0), Offset: 1}, func(err error) { never <- err })
	unanswered.Commit(fsm.Commit{QueueKey: queue("perhaps", 0), Offset: 1}, func(err error) { perhaps <- err })
	require.ErrorIs(t, <-never, cluster.ErrUnavailable)
	err := <-perhaps
	require.ErrorIs(t, err, cluster.ErrOutcomeUnknown)
	require.NotErrorIs(t, err, cluster.ErrUnavailable)
	require.Equal(t, []string{"perhaps"}, unheard.state().GroupsWithOffsets())
}

func TestCommitsShareEntriesKeepTheirOrderAndAreNotLoggedTwice(t *testing.T) {
	leader, follower, _ := startNodes(t, nil)
	var commits []fsm.Commit
	for i := range int32(5000) {
		commits = append(commits, fsm.Commit{QueueKey: queue("billing", i), Offset: 7})
	}
	before := leader.lastIndex()
	follower.commitAll(commits...)
	written := leader.lastIndex()
	require.Less(t, written-before, uint64(500))

	follower.state()
	follower.commitAll(commits...)
	require.Equal(t, written, leader.lastIndex(), "unchanged offsets, and the reads that prove them so, must leave the log alone")

	// The last commit equals the stored offset, but not the one just before it.
	follower.commitAll(append(commits, fsm.Commit{QueueKey: queue("billing", 0), Offset: 8}, commits[0])...)
	require.EqualValues(t, 7, leader.state().Offset(queue("billing", 0)))
}

func TestACommitThatOnlyLooksUnchangedOnALaggingNodeIsStored(t *testing.T) {
	leader, follower, _ := startNodes(t, nil)
	for range 50 {
		follower.commit("billing", 1)
		follower.state()
		leader.commit("billing", 2)
		follower.commit("billing", 1)
		require.EqualValues(t, 1, leader.state().Offset(queue("billing", 0)))
	}
}

func TestTheLeaderTellsFollowersOfTheLastCommit(t *testing.T) {
	leader, follower, _ := startNodes(t, nil)
	var told atomic.Bool
	leader.setTamper(func(to, method string, call func() ([]byte, error)) ([]byte, error) {
		reply, err := call()
		if err == nil && method == "committed" && to == follower.Self().ID {
			told.Store(true)
		}
		return reply, err
	})
	var offset int64
	require.Eventually(t, func() bool {
		offset++
		leader.commit("billing", offset)
		return told.Load()
	}, patience, 4*poll)
	require.Equal(t, offset, follower.state().Offset(queue("billing", 0)))
}

func TestALeaderThatNoMajorityConfirmsServesNoReads(t *testing.T) {
	leader, follower, _ := startNodes(t, nil)
	for _, reply := range []func() ([]byte, error){
		func() ([]byte, error) { return nil, errors.New("cut off") },
		func() ([]byte, error) { return []byte("999"), nil }, // The others have moved on to a later term.
	} {
		leader.setTamper(func(_, method string, call func() ([]byte, error)) ([]byte, error) {
			if method == "term" {
				return reply()
			}
			return call()
		})
		for _, node := range []*testNode{leader, follower} {
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			require.ErrorIs(t, node.Barrier(ctx), cluster.ErrUnavailable)
			cancel()
		}
	}
	leader.setTamper(nil)
	follower.state()
}

func TestALargeChangeIsStagedAndBytesAloneTriggerASnapshot(t *testing.T) {
	leader, follower, other := startNodes(t, func(_ *testNode, cfg *cluster.Config) { cfg.SnapshotBytes = 1 << 20 })
	put := fsm.PutTopics{Broker: "broker-a"}
	for i := range 10000 {
		put.Topics = append(put.Topics, fsm.NewTopicConfig(fmt.Sprint(strings.Repeat("t", 100), i), 1))
	}
	before := leader.lastIndex()
	_, err := follower.Propose(t.Context(), put)
	require.NoError(t, err)
	require.Greater(t, leader.lastIndex()-before, uint64(3))
	_, stored := other.state().Topic("broker-a", put.Topics[9999].Name)
	require.True(t, stored)
	require.Eventually(t, func() bool {
		first, _ := leader.LogSpan()
		return first > 1
	}, patience, poll, "the log was never compacted")
}

func TestACommandWaitsUntilEveryMemberHasItsLevel(t *testing.T) {
	var nodes []*testNode
	leader, _, _ := startNodes(t, func(node *testNode, cfg *cluster.Config) {
		nodes = append(nodes, node)
		// Each node hears that one of its peers is a version behind.
		older := map[string]string{"n1": "n3", "n2": "n3", "n3": "n2"}[cfg.Self.ID]
		node.setTamper(func(to, method string, call func() ([]byte, error)) ([]byte, error) {
			reply, err := call()
			if method == "status" && to == older {
				reply = bytes.Replace(reply, fmt.Appendf(nil, `"level":%d`, fsm.Level), []byte(`"level":0`), 1)
			}
			return reply, err
		})
	})
	leader.commit("billing", 1)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := leader.Propose(ctx, createOrders())
	require.ErrorIs(t, err, cluster.ErrUnavailable)
	require.ErrorContains(t, err, "start or upgrade the others")
	require.Zero(t, leader.state().Level())

	for _, node := range nodes {
		node.setTamper(nil)
	}
	_, err = leader.Propose(t.Context(), createOrders())
	require.NoError(t, err)
	require.Equal(t, fsm.Level, leader.state().Level())
}

func TestANodeStopsAtAnEntryFromALaterVersionAndAppliesNothingAfterIt(t *testing.T) {
	leader, _, _ := startNodes(t, nil)
	leader.AppendUnchecked([]byte{2})
	leader.AppendUnchecked(fsm.Entry{Stamp: fsm.Stamp{Node: "n9"}, Commands: []fsm.Command{fsm.Commits{{QueueKey: queue("after", 0)}}}}.Encode())
	select {
	case <-leader.Failed().Done():
	case <-time.After(patience):
	}
	require.ErrorIs(t, context.Cause(leader.Failed()), fsm.ErrNewerFormat)
	require.ErrorContains(t, context.Cause(leader.Failed()), "upgrade gantry-node")
	leader.Close()
	require.Empty(t, leader.Local().View().GroupsWithOffsets())
}
