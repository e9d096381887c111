//go:build bench

package bench

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/bench/internal/load"
	"github.com/gantrymq/gantry/test/harness"
)

// etcdCluster is three members with default settings, and so with fsync.
type etcdCluster struct {
	b       *testing.B
	members []string // client addresses
}

func startEtcd(b *testing.B) etcdCluster {
	b.Helper()
	c, dir := etcdCluster{b: b}, b.TempDir()
	var peers []string
	for i := range 3 {
		c.members = append(c.members, harness.FreeAddress(b))
		peers = append(peers, fmt.Sprintf("e%d=http://%s", i+1, harness.FreeAddress(b)))
	}
	for i, peer := range peers {
		name, peerURL, _ := strings.Cut(peer, "=")
		clientURL, log := "http://"+c.members[i], filepath.Join(dir, name+".log")
		harness.LogOnFailure(b, log)
		harness.StartProcess(b, exec.Command("etcd", "--name", name, "--data-dir", filepath.Join(dir, name),
			"--listen-client-urls", clientURL, "--advertise-client-urls", clientURL,
			"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL,
			"--initial-cluster", strings.Join(peers, ",")), log)
	}
	c.leader()
	return c
}

// leader returns the address that needs no forwarding.
func (c etcdCluster) leader() (address string) {
	c.b.Helper()
	require.Eventually(c.b, func() bool {
		return slices.ContainsFunc(c.members, func(member string) bool {
			conn, err := load.DialEtcd(member, 0, nil)
			if err != nil {
				return false
			}
			defer conn.Close()
			address = member
			return conn.Leads(c.b.Context())
		})
	}, harness.Patience, harness.Poll, "etcd has no leader")
	return address
}

// putting is committing, with a key for each queue.
type putting struct {
	*consumer
	keys [slotsEach][]byte
}

func puts(c *consumer) *putting {
	p := &putting{consumer: c}
	for slot := range p.keys {
		p.keys[slot] = fmt.Appendf(nil, "%s/%s/%d", c.group, topicOf(slot), slot%queuesPerTopic)
	}
	return p
}

func (p *putting) Put(slot int) (key, value []byte) {
	return p.keys[slot], strconv.AppendInt(nil, p.stored[slot]+1, 10)
}

func (p *putting) Acknowledged(slot int) { p.stored[slot]++ }

func (c etcdCluster) commit(consumers []*consumer, slots int, duration time.Duration) load.Result {
	c.b.Helper()
	leader := c.leader()
	var conns []load.Conn
	for _, consumer := range consumers {
		conn, err := load.DialEtcd(leader, slots, puts(consumer))
		require.NoError(c.b, err)
		defer conn.Close()
		conns = append(conns, conn)
	}
	result, err := load.Run(conns, slots, duration)
	require.NoError(c.b, err)
	return result
}

func (c etcdCluster) verify(consumers []*consumer) {
	c.b.Helper()
	conn, err := load.DialEtcd(c.leader(), 0, nil)
	require.NoError(c.b, err)
	defer conn.Close()
	for _, consumer := range consumers {
		for slot, key := range puts(consumer).keys {
			value, err := conn.Get(c.b.Context(), key)
			require.NoError(c.b, err)
			require.Equal(c.b, strconv.FormatInt(consumer.stored[slot], 10), string(value), "%s", key)
		}
	}
}
