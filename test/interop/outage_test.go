//go:build interop

package interop

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

// TestOutages has a direct client beside the relayed ones. With -default-timers its log gives the figures of docs/performance.md.
func TestOutages(t *testing.T) {
	if !*defaultTimers {
		warmUp(t)
	}
	for _, r := range releases {
		if r == v5 && *oneReleaseEach { // Its slave copies the topics only after a minute.
			continue
		}
		t.Run(string(r), func(t *testing.T) {
			settings := append([]string{"slaveReadEnable=true", "accessMessageInMemoryMaxRatio=0"}, patientBroker...)
			d := startFarmWith(t, r, settings, brokerName, otherBrokerName).layOut(t).start(t)
			t.Run("a slave serves", d.readsFromSlave)
			if !*oneReleaseEach { // They wait out three drains and the clients' timeouts.
				t.Run("nodes", d.outlastsNodes)
			}
		})
	}
}

func (d *deployment) readsFromSlave(t *testing.T) {
	const backlog, beforeCrash, all = 400, 440, 448
	f := d.newFeed(t, "backlog", brokerName)
	start := func() []*application {
		return append(f.consumers(t, d.gantry, "app"), f.consume(t, relayLibraries()[1], d.nameServer, "direct"))
	}
	first := start()
	f.put(t, 0, queuesPerBroker)
	f.awaitAllConsumed(t, queuesPerBroker, first)
	stopAll(t, first)
	slave := d.addSlave(t, brokerName)
	defer slave.kill(t)
	fill := func(from, end int) {
		f.put(t, from, end)
		for queue := range queuesPerBroker {
			await(t, "the slave has the topic and its messages", func() bool {
				_, known := slave.target().tables(t).topics.Topics[f.topic]
				return known && slave.target().end(t, f.topic, queue) == int64(end/queuesPerBroker)
			})
		}
		d.awaitPolls(t, 1)
	}

	fill(queuesPerBroker, backlog)
	behind := start()
	for _, a := range behind {
		awaitReceived(t, span(queuesPerBroker, backlog), a)
		f.awaitCommitted(t, backlog, a)
		pulls := callOnce(t, slave.Addr, request(remoting.GetBrokerStatsData, "statsName", "GROUP_GET_NUMS", "statsKey", f.topic+"@"+a.group))
		require.Equal(t, remoting.Success, pulls.Code, "%s was not sent to the slave", a.group)
	}
	f.awaitAllReplicated(t, backlog, behind[:len(behind)-1])
	stopAll(t, behind)

	fill(backlog, beforeCrash)
	d.broker(brokerName).kill(t)
	began := time.Now()
	orphans := start()
	for _, a := range orphans {
		awaitReceived(t, span(backlog, beforeCrash), a)
		t.Logf("%s had finished from the slave after %.1f s", a.group, time.Since(began).Seconds())
	}
	relayed := orphans[:len(orphans)-1]
	f.awaitAllReplicated(t, beforeCrash, relayed)

	d.broker(brokerName).start(t)
	f.put(t, beforeCrash, all)
	for _, a := range relayed {
		awaitGot(t, a, span(backlog, all))
		f.awaitCommitted(t, all, a)
	}
}

func (d *deployment) outlastsNodes(t *testing.T) {
	tr := d.startTraffic(t)
	direct := tr.consume(t, relayLibraries()[1], d.nameServer, "direct")
	awaitOwners(t, tr.queues(), direct)
	tr.consumers = append(tr.consumers, direct)
	tr.awaitFlow(t, 8)
	// So many messages outlast a route refresh, and a pull that was lost.
	count := 60
	if *defaultTimers {
		count = 350
	}

	t.Run("rolling restart", func(t *testing.T) {
		require.Equal(t, []int{0, 0, 0, 0}, tr.survive(t, "rolling restart", 16, func() {
			for _, n := range d.cluster.Nodes {
				n.Signal(syscall.SIGTERM)
				await(t, n.ID+" has drained", func() bool { return !n.Running() })
				require.Zero(t, n.ExitCode())
				d.cluster.Start()
			}
		}))
	})
	t.Run("kill", func(t *testing.T) {
		failures := tr.survive(t, "relaying node killed", count, tr.relayingNode(t).Kill)
		require.Equal(t, []int{0, 0}, failures[:2], "Java retries on the other broker name")
		d.cluster.Start()
		tr.awaitFlow(t, count)
	})
	t.Run("freeze", func(t *testing.T) {
		frozen := tr.relayingNode(t)
		defer frozen.Thaw()
		tr.survive(t, "relaying node frozen", 16, frozen.Freeze)
	})
}
