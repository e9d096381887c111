package attached_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/simulator"
)

// orders is a scene with one queue, on a master that has one slave.
type orders struct {
	*scene.Scene
	t *testing.T
	q scene.Queue
}

func startOrders(t *testing.T, cfg simulator.BrokerConfig, flags ...string) orders {
	t.Helper()
	t.Parallel()
	cfg.Name, cfg.Slaves = scene.DefaultBroker, 1
	s := scene.Start(t, scene.Config{Simulator: simulator.Config{NameServers: 2, Brokers: []simulator.BrokerConfig{cfg}}, Topics: map[string]int32{"orders": 1}, Flags: flags})
	return orders{s, t, s.Queue("orders", 0)}
}

func (s orders) master() *simulator.Replica { return s.Broker().Master() }
func (s orders) slave() *simulator.Replica  { return s.Broker().Slaves()[0] }

func (s orders) joined(group string, path client.Path) scene.Consumer {
	c := s.Consumer(group, "orders", path)
	c.Join()
	return c
}

func (s orders) broadcasting(path client.Path) scene.Consumer {
	c := s.ConsumerWith(client.Config{Group: "cache", Topic: "orders", Broadcasting: true}, path)
	c.Join()
	return c
}

// stoppedAt has a group read so many messages, commit and leave.
func (s orders) stoppedAt(group string, path client.Path, count int) {
	c := s.joined(group, path)
	c.Read(s.q, count)
	c.Save(s.q)
	require.NoError(s.t, c.Leave(s.t.Context()))
}

// appendUnreplicated stores 120 messages, of which the slave gets 100.
func (s orders) appendUnreplicated() {
	s.Append(s.q, 100)
	s.slave().PauseReplication()
	s.Append(s.q, 20)
}

// failOver promotes the slave, with its master's last offsets, and stores 50 messages on it.
func (s orders) failOver() {
	s.slave().SyncMetadata()
	s.Broker().Failover()
	s.Append(s.q, 50)
}

func (s orders) resumesAt(group string) int64 {
	c := s.joined(group, s.Relayed())
	defer c.Crash()
	return c.Resume(s.q)
}

func (s orders) mustCtl(args ...string) api.Change {
	s.t.Helper()
	var change api.Change
	output := s.Ctl(append(args, "--yes", "--output=json")...)
	require.Zero(s.t, output.Code, output)
	require.NoError(s.t, json.Unmarshal([]byte(output.Stdout), &change))
	return change
}

func (s orders) reset(group string, offset int) api.Change {
	s.t.Helper()
	return s.mustCtl("offset", "reset", group, "--topic", "orders", "--to-offset", fmt.Sprint(offset))
}

func (s orders) recorded(kind string) []api.Record {
	var history api.History
	s.Leader().Get("/v1/history?kind="+kind, &history)
	return history.Records
}

func (s orders) awaitInSync() {
	s.t.Helper()
	s.Retry("drift to exit with 0", func() error {
		if output := s.Ctl("drift"); output.Code != 0 {
			return fmt.Errorf("%v", output)
		}
		return nil
	})
}
