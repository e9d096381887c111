package cluster_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
)

var (
	failoverKills    = flag.Int("failover.kills", 3, "how many leaders to kill in all")
	failoverClusters = flag.Int("failover.clusters", 1, "how many clusters share the kills, side by side")
)

func TestLeaderKillsLoseNoAcknowledgedWrite(t *testing.T) {
	var (
		mu      sync.Mutex
		outages []time.Duration
		writes  int
		running sync.WaitGroup
	)
	for i := range *failoverClusters {
		running.Go(func() {
			t.Run(fmt.Sprintf("cluster %d", i+1), func(t *testing.T) {
				c, ledger := harness.StartCluster(t, 3), new(writeLedger)
				for kill := i; kill < *failoverKills; kill += *failoverClusters {
					outage := failOver(t, c, ledger)
					mu.Lock()
					if outages = append(outages, outage); len(outages)%100 == 0 {
						t.Log(describeOutages(outages))
					}
					mu.Unlock()
				}
				for _, n := range c.Nodes {
					ledger.requireStored(t, n)
				}
				mu.Lock()
				defer mu.Unlock()
				writes += len(ledger.acknowledged)
			})
		})
	}
	running.Wait()
	if !t.Failed() {
		t.Logf("all %d acknowledged writes are on every node; %s", writes, describeOutages(outages))
	}
}

// failOver kills the leader under load and starts it again. It returns the time from
// the kill to the first acknowledgement of a write sent after it.
func failOver(t *testing.T, c *harness.Cluster, ledger *writeLedger) time.Duration {
	t.Helper()
	conns := map[*harness.Node]*remoting.Conn{}
	for _, n := range c.Nodes {
		conns[n] = n.Dial().Conn
		defer conns[n].Close()
	}
	victim := c.Leader()
	known, err := ledger.write(t.Context(), conns[victim])
	require.NoError(t, err)

	load, stopLoad := context.WithCancel(t.Context())
	defer stopLoad()
	var writers, probes errgroup.Group
	for n, conn := range conns {
		writers.Go(func() error {
			if err := ledger.keepWriting(t.Context(), load.Done(), conn); err != nil && n != victim {
				return fmt.Errorf("%s: %w", n.ID, err)
			}
			return nil
		})
	}
	// The kill should fall anywhere between two heartbeats, and anywhere in a write.
	time.Sleep(50*time.Millisecond + rand.N(100*time.Millisecond))
	killed := time.Now()
	victim.Kill()

	acknowledged := make(chan time.Duration, len(conns))
	for n, conn := range conns {
		if n == victim {
			continue
		}
		probes.Go(func() error { return known.check(t.Context(), conn) })
		probes.Go(func() error {
			_, err := ledger.write(t.Context(), conn)
			acknowledged <- time.Since(killed)
			return err
		})
	}
	require.NoError(t, probes.Wait(), "a request sent to a survivor must wait, and then succeed")
	stopLoad()
	require.NoError(t, writers.Wait(), "a write in flight on a survivor must succeed")
	victim.Start()
	victim.AwaitReady()
	return <-acknowledged
}

func describeOutages(outages []time.Duration) string {
	sorted := slices.Sorted(slices.Values(outages))
	percentile := func(p int) time.Duration { return sorted[(len(sorted)*p+99)/100-1].Round(time.Millisecond) }
	return fmt.Sprintf("%d kills, from kill to acknowledged write: median %s, p90 %s, p99 %s, longest %s",
		len(sorted), percentile(50), percentile(90), percentile(99), percentile(100))
}

// ledgerEntry numbers a write. Each has a queue of its own, so that no later write can
// hide its loss.
type ledgerEntry int64

const ledgerGroup, ledgerQueues = "ledger", 256

func (e ledgerEntry) topic() string { return fmt.Sprintf("page-%d", e/ledgerQueues) }
func (e ledgerEntry) queue() int    { return int(e % ledgerQueues) }

func (e ledgerEntry) check(ctx context.Context, conn *remoting.Conn) error {
	reply, err := callForSuccess(ctx, conn, harness.QueryRequest(ledgerGroup, e.topic(), e.queue()))
	if err == nil && reply.Fields.Get("offset") != fmt.Sprint(e) {
		err = fmt.Errorf("write %d reads as %s", e, reply.Fields.Get("offset"))
	}
	return err
}

// writeLedger remembers which writes were acknowledged.
type writeLedger struct {
	last         atomic.Int64
	mu           sync.Mutex
	acknowledged []ledgerEntry
}

func (l *writeLedger) write(ctx context.Context, conn *remoting.Conn) (ledgerEntry, error) {
	e := ledgerEntry(l.last.Add(1))
	if _, err := callForSuccess(ctx, conn, harness.CommitRequest(ledgerGroup, e.topic(), e.queue(), int64(e))); err != nil {
		return e, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acknowledged = append(l.acknowledged, e)
	return e, nil
}

func (l *writeLedger) keepWriting(ctx context.Context, stop <-chan struct{}, conn *remoting.Conn) error {
	for {
		if _, err := l.write(ctx, conn); err != nil {
			return err
		}
		select {
		case <-stop:
			return nil
		case <-time.After(rand.N(20 * time.Millisecond)):
		}
	}
}

func (l *writeLedger) requireStored(t *testing.T, n *harness.Node) {
	t.Helper()
	var table body.OffsetTable
	require.NoError(t, fastjson.Unmarshal(n.Dial().Succeed(harness.Request(remoting.GetAllConsumerOffset)).Body, &table))
	lost := slices.DeleteFunc(slices.Clone(l.acknowledged), func(e ledgerEntry) bool {
		return table.Offsets[e.topic()+"@"+ledgerGroup][int32(e.queue())] == int64(e)
	})
	require.Empty(t, lost, "acknowledged writes are missing on %s", n.ID)
}

func callForSuccess(ctx context.Context, conn *remoting.Conn, request *remoting.Command) (*remoting.Command, error) {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	reply, err := conn.Call(ctx, request)
	if err == nil && reply.Code != remoting.Success {
		err = fmt.Errorf("request %d got code %d: %s", request.Code, reply.Code, reply.Remark)
	}
	return reply, err
}
