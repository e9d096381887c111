package cluster_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
)

// fillWriteQueue holds up a follower's writes until release, and queues commits until one is refused.
func fillWriteQueue(t *testing.T, follower *testNode) (release func()) {
	t.Helper()
	_, err := follower.Propose(t.Context(), createOrders())
	require.NoError(t, err)
	held, released := make(chan struct{}), make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	follower.Commit(fsm.Commit{QueueKey: queue("billing", 0), Offset: 1}, func(error) {
		close(held)
		<-released
	})
	<-held
	for range cluster.MaxQueuedWrites {
		follower.Commit(fsm.Commit{QueueKey: queue("billing", 0), Offset: 2}, func(error) {})
	}
	refused := make(chan error, 1)
	follower.Commit(fsm.Commit{QueueKey: queue("billing", 0), Offset: 3}, func(err error) { refused <- err })
	require.ErrorIs(t, <-refused, cluster.ErrUnavailable)
	return release
}

func TestFlushWaitsBehindAFullQueue(t *testing.T) {
	_, follower, _ := startNodes(t, nil)
	release := fillWriteQueue(t, follower)

	impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	err := follower.Flush(impatient)
	require.ErrorIs(t, err, cluster.ErrUnavailable)
	require.ErrorIs(t, err, context.DeadlineExceeded, "it must have waited")

	release()
	require.NoError(t, follower.Flush(t.Context()))
	require.EqualValues(t, 2, follower.state().Offset(queue("billing", 0)))
}

func TestFlushFailsWhenThereIsNoRoomToWait(t *testing.T) {
	_, follower, _ := startNodes(t, nil)
	fillWriteQueue(t, follower)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for range cluster.MarkerReserve {
		require.Error(t, follower.Flush(ended))
	}

	err := follower.Flush(t.Context())
	require.ErrorIs(t, err, cluster.ErrUnavailable)
	require.ErrorContains(t, err, "waiting already")
}

func TestAReaderWaitsForRoomOnlyWhileWritesGetThrough(t *testing.T) {
	_, follower, _ := startNodes(t, nil)
	awaitRoom := func() <-chan struct{} {
		let := make(chan struct{})
		go func() {
			defer close(let)
			follower.AwaitRoom(t.Context())
		}()
		return let
	}
	<-awaitRoom()

	release := fillWriteQueue(t, follower)
	stuck := awaitRoom()
	select {
	case <-stuck:
		require.FailNow(t, "a full queue held no reader back")
	case <-time.After(20 * time.Millisecond):
	}
	<-stuck // Nothing has moved, and other requests must go on.
	release()
	<-awaitRoom()
}

func TestCommitsPassBetweenTheEntriesOfALargeChange(t *testing.T) {
	_, follower, _ := startNodes(t, nil)
	put := fsm.PutTopics{Broker: "broker-a"}
	for i := range 6000 {
		put.Topics = append(put.Topics, fsm.NewTopicConfig(fmt.Sprint("topic-", i), 1))
	}
	staged, resume := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() {
		close(staged)
		<-resume
	})
	follower.setTamper(func(_, method string, call func() ([]byte, error)) ([]byte, error) {
		if method == "decoded" {
			pause()
		}
		return call()
	})
	var proposing errgroup.Group
	proposing.Go(func() error {
		_, err := follower.Propose(t.Context(), put)
		return err
	})

	<-staged
	follower.commit("billing", 7)
	require.Empty(t, slices.Collect(follower.state().Topics()))
	close(resume)
	require.NoError(t, proposing.Wait())
	require.Len(t, slices.Collect(follower.state().Topics()), len(put.Topics))
}
