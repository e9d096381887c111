//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/brokerfile"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/bench/internal/load"
	"github.com/gantrymq/gantry/test/harness"
)

// The shape of a table. Memory goes by rows more than by offsets, so short rows are the harder case.
const (
	queuesPerRow    = 8
	rowsPerGroup    = 10
	groupsPerTopic  = 50
	offsetsPerGroup = queuesPerRow * rowsPerGroup
	offsetsPerTopic = queuesPerRow * groupsPerTopic
	// offsetsPerImport keeps the files of one import well within its limit.
	offsetsPerImport = 1_000_000
)

// table is what a cluster must hold: the offset of every queue, group by group.
type table struct {
	offsets        []int64
	groups, topics []string
	// commits counts those of each connection.
	commits [connections]int
}

func newTable(size int) *table {
	t := &table{offsets: make([]int64, size)}
	for queue := range t.offsets {
		t.offsets[queue] = 100_000_000 + int64(queue)
	}
	for i := range size / offsetsPerGroup {
		t.groups = append(t.groups, fmt.Sprintf("billing-service-%06d", i))
	}
	for i := range size / offsetsPerTopic {
		t.topics = append(t.topics, fmt.Sprintf("order-events-%05d", i))
	}
	return t
}

func (t *table) place(queue int) (group, topic string, id int) {
	return t.groups[queue/offsetsPerGroup], t.topics[queue/queuesPerRow%len(t.topics)], queue % queuesPerRow
}

// part returns the rows and groups of some queues, and a like share of the topics.
func (t *table) part(first, end int) (tables brokerfile.Tables) {
	for queue := first; queue < end; queue += queuesPerRow {
		group, topic, _ := t.place(queue)
		tables.Rows = append(tables.Rows, brokerfile.Row{Group: group, Topic: topic, Offsets: t.offsets[queue : queue+queuesPerRow]})
	}
	for _, group := range t.groups[first/offsetsPerGroup : end/offsetsPerGroup] {
		tables.Groups = append(tables.Groups, fsm.NewGroupConfig(group))
	}
	for _, topic := range t.topics[first/offsetsPerTopic : end/offsetsPerTopic] {
		tables.Topics = append(tables.Topics, fsm.NewTopicConfig(topic, queuesPerRow))
	}
	return tables
}

// importInto loads t as a migration does, which leaves a second copy of it in the history.
func (t *table) importInto(b *testing.B, gantry *harness.Cluster) {
	b.Helper()
	for first := 0; first < len(t.offsets); first += offsetsPerImport {
		dir := b.TempDir()
		writeBrokerFiles(b, dir, t.part(first, min(first+offsetsPerImport, len(t.offsets))))
		gantry.Leader().Ctl("import", dir, "--yes").OK()
	}
}

func writeBrokerFiles(b *testing.B, dir string, tables brokerfile.Tables) {
	b.Helper()
	files, err := brokerfile.Write(tables, nil)
	require.NoError(b, err)
	for _, file := range files {
		require.NoError(b, os.WriteFile(filepath.Join(dir, file.Name), file.Data, 0o600))
	}
}

// queueOf returns the queue of a connection's nth commit. Connections share no queue, and
// the prime stride sends each commit to another row, which leaves no cache warm.
func (t *table) queueOf(conn, nth int) int {
	const stride = 7919
	return (nth*connections + conn) * stride % len(t.offsets)
}

// tableScript is one connection's traffic to a table.
type tableScript struct {
	*table
	conn    int
	request *remoting.Command
}

// address fills in the fields that commits and queries have in common.
func (s *tableScript) address(queue int) *remoting.Command {
	group, topic, id := s.place(queue)
	s.request.Fields[0].Value, s.request.Fields[1].Value, s.request.Fields[2].Value = group, topic, strconv.Itoa(id)
	return s.request
}

// tableCommits raises an offset with every request.
type tableCommits struct{ tableScript }

func (s *tableCommits) Request(int) *remoting.Command {
	queue := s.queueOf(s.conn, s.commits[s.conn])
	s.commits[s.conn]++
	s.offsets[queue]++
	s.request.Fields[3].Value = strconv.FormatInt(s.offsets[queue], 10)
	return s.address(queue)
}

func (*tableCommits) Check(_ int, reply *remoting.Command) error { return load.Succeeded(reply) }

// tableQueries reads the queues of the latest commits, then ever fewer of the earlier ones.
type tableQueries struct {
	tableScript
	asked    int
	expected [slotsEach]int64
}

func (s *tableQueries) Request(slot int) *remoting.Command {
	s.asked++
	back := s.asked + s.asked*s.asked/slotsEach
	queue := s.queueOf(s.conn, s.commits[s.conn]+len(s.offsets)-back%len(s.offsets))
	s.expected[slot] = s.offsets[queue]
	return s.address(queue)
}

func (s *tableQueries) Check(slot int, reply *remoting.Command) error {
	return checkOffset(reply, s.expected[slot])
}

func checkOffset(reply *remoting.Command, expected int64) error {
	if reply.Fields.Get("offset") != strconv.FormatInt(expected, 10) {
		return fmt.Errorf("expected offset %d, got code %d with %v", expected, reply.Code, reply.Fields)
	}
	return nil
}

// commit keeps conns times slots commits in flight.
func (t *table) commit(b *testing.B, address string, conns, slots int, duration time.Duration) load.Result {
	b.Helper()
	scripts := make([]load.Script, conns)
	for conn := range scripts {
		scripts[conn] = &tableCommits{tableScript{t, conn, harness.CommitRequest("", "", 0, 0)}}
	}
	return driveScripts(b, address, scripts, slots, duration)
}

// verify reads a sample of the table.
func (t *table) verify(b *testing.B, address string) {
	b.Helper()
	scripts := make([]load.Script, connections)
	for conn := range scripts {
		scripts[conn] = &tableQueries{tableScript: tableScript{t, conn, harness.QueryRequest("", "", 0)}}
	}
	driveScripts(b, address, scripts, slotsEach, 300*time.Millisecond)
}
