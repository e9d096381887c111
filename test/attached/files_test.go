package attached_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/simulator"
)

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	paths, err := fs.Glob(os.DirFS(dir), "*/*")
	require.NoError(t, err)
	for _, path := range paths {
		data, err := os.ReadFile(filepath.Join(dir, path))
		require.NoError(t, err)
		files[path] = string(data)
	}
	return files
}

func replaceIn(t *testing.T, path, old, with string) {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Contains(t, string(data), old)
	require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(data), old, with)), 0o600))
}

func TestOneImportCoversEveryBrokerName(t *testing.T) {
	t.Parallel()
	s := scene.Start(t, scene.Config{
		Nodes: 1, Topics: map[string]int32{"orders": 2},
		Simulator: simulator.Config{Brokers: []simulator.BrokerConfig{{Name: "broker-a"}, {Name: "broker-b"}}},
	})
	s.AwaitPoll()
	var change api.Change
	s.Ctl("offset", "set", "billing", "orders", "0", "--broker", "broker-b", "--queue", "1", "-o", "json").Decode(&change)
	require.Len(t, change.Moves, 1)
	require.Equal(t, api.Queue{Broker: "broker-b", Topic: "orders", ID: 1}, change.Moves[0].Queue)
	s.AwaitPoll()

	export := func(more ...string) string {
		dir := t.TempDir()
		s.Ctl(append([]string{"export", "--dir", dir, "--all-brokers"}, more...)...).OK()
		return dir
	}
	dir := export("--only", "topics,groups")
	first := filesIn(t, dir)
	require.Len(t, first, 4)
	require.Equal(t, first, filesIn(t, export("--only", "topics", "--only", "groups")))

	require.NoError(t, os.Mkdir(filepath.Join(dir, ".git"), 0o700))
	replaceIn(t, filepath.Join(dir, "broker-a", "topics.json"), `"perm":6`, `"perm":4`)
	replaceIn(t, filepath.Join(dir, "broker-b", "topics.json"), `"perm":6`, `"perm":2`)
	s.Ctl("import", dir, "--all-brokers", "--yes", "-o", "json").Decode(&change)
	require.Equal(t, api.Totals{Topics: 2}, change.Totals)
	s.AwaitPoll()
	require.Equal(t, filesIn(t, dir), filesIn(t, export("--only", "topics,groups")))
	var drift api.Drift
	s.Ctl("drift", "-o", "json").Decode(&drift) // It fails if a broker differs.

	whole := export()
	s.Ctl("import", filepath.Join(whole, "broker-b"), "--all-brokers", "--only", "topics", "--dry-run", "-o", "json").Decode(&change)
	require.Equal(t, api.Totals{Topics: 1}, change.Totals)
	require.Equal(t, "broker-a", change.Configs[0].Scope)
	require.Contains(t, s.Ctl("import", filepath.Join(whole, "broker-b"), "--all-brokers", "--yes").Stderr, "the same offsets")
	require.Contains(t, s.Ctl("export", "--dir", t.TempDir()).Stderr, "--all-brokers")
	require.NoError(t, os.Rename(filepath.Join(whole, "broker-b"), filepath.Join(whole, "broker-c")))
	require.Contains(t, s.Ctl("import", whole, "--all-brokers", "--yes").Stderr, `has files for "broker-c"`)
	require.NoError(t, os.RemoveAll(filepath.Join(whole, "broker-c")))
	require.Contains(t, s.Ctl("import", whole, "--all-brokers", "--dry-run").Stderr, "no files for broker broker-b")
}

func TestAnImportOfSettingsDoesNotRewindARunningGroup(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 30)
	running := map[string]scene.Consumer{"relayed": s.joined("relayed", s.Relayed()), "direct": s.joined("direct", s.Direct())}
	advance := func(to int64) {
		for group, c := range running {
			c.Read(s.q, 10)
			c.Save(s.q)
			scene.AwaitValue(t, to, func() int64 { return s.Stored(group, s.q) })
		}
		s.AwaitPoll()
	}
	advance(10)
	dir := t.TempDir()
	s.Ctl("export", "--dir", dir).OK()
	replaceIn(t, filepath.Join(dir, "subscriptionGroup.json"), `"retryMaxTimes":16`, `"retryMaxTimes":3`)
	var plan api.Change
	s.Ctl("import", dir, "--dry-run", "-o", "json").Decode(&plan)
	advance(20)

	change := s.mustCtl("import", dir, "--plan", plan.Plan)
	require.Equal(t, api.Totals{Groups: 2}, change.Totals)
	require.Equal(t, []string{"left out the offsets of running groups: direct, relayed; to move those too, pass --only topics,groups,offsets"}, change.Warnings)
	require.EqualValues(t, 20, s.Stored("relayed", s.q))

	for _, asked := range [][]string{{dir, "--only", "topics,groups,offsets"}, {filepath.Join(dir, "consumerOffset.json")}} {
		s.Ctl(append([]string{"import", "--dry-run", "-o", "json"}, asked...)...).Decode(&plan)
		require.EqualValues(t, 20, plan.Totals.Replayed)
	}
}

func TestABrokersGroupWithADotIsListedAndCloned(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 5)
	s.master().PutGroup(fsm.NewGroupConfig("shop.till"))
	s.master().Commit("shop.till", "orders", 0, 3)
	s.master().Commit("shop.till@broadcast", "orders", 0, 1)
	s.AwaitPoll()
	var list api.Groups
	s.Ctl("group", "list", "-o", "json").Decode(&list)
	require.Len(t, list.Groups, 1)
	require.Equal(t, "shop.till", list.Groups[0].Name)

	s.mustCtl("offset", "clone", "shop.till", "audit", "--offsets-only")
	s.reset("shop.till", 1)
	scene.AwaitValue(t, [2]int64{3, 1}, func() [2]int64 {
		return [2]int64{s.master().Offset("audit", "orders", 0), s.master().Offset("shop.till", "orders", 0)}
	})
}
