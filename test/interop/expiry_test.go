//go:build interop

package interop

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

// This needs no RocketMQ program, but a minute of real time, which the other tests
// here spend waiting anyway.
func TestANewLeaderEndsAnAbandonedLockAndFenceButNotEarly(t *testing.T) {
	t.Parallel()
	const lifetime = 60 * time.Second
	g := startGantry(t)
	g.createTopic(t, orders, 1)
	g.createGroup(t, "billing", orders, 50)
	leader, addr := g.cluster.Leader(), g.cluster.Followers()[0].Addr
	locks := func(client string) bool {
		granted, _ := grantedQueues(callOnce(t, addr, lockRequest(remoting.LockQueues, client, "billing", orders, 0)))
		return len(granted) == 1
	}
	member := dial(t, addr, nil)
	heartbeat := &remoting.Command{Code: remoting.Heartbeat, Body: []byte(`{"clientID":"gone","consumerDataSet":[{"groupName":"billing"}]}`)}
	require.Zero(t, call(t, member, heartbeat).Code)
	began := time.Now()
	require.True(t, locks("gone"))
	succeed(t, addr, request(remoting.ResetOffset, "group", "billing", "topic", orders, "timestamp", 0, "isForce", true))
	member.Close()
	leader.Kill()

	var unlocked, unfenced time.Duration
	for unlocked == 0 || unfenced == 0 {
		require.Less(t, time.Since(began), 4*lifetime, "the lock ended after %s, the fence after %s", unlocked, unfenced)
		if unlocked == 0 && locks("rival") {
			unlocked = time.Since(began)
		}
		if unfenced == 0 && callOnce(t, addr, commitRequest("billing", orders, 0, 51)).Code == remoting.Success {
			unfenced = time.Since(began)
		}
		time.Sleep(time.Second)
	}
	require.Greater(t, unlocked, lifetime)
	require.Greater(t, unfenced, lifetime)
}
