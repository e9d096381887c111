//go:build bench

package bench

import (
	"testing"
	"time"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/bench/internal/load"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	clonedQueues   = 1000
	clonesPerRound = 10

	blueGroup, greenGroup, targetGroup = "clone-blue", "clone-green", "clone-target"
)

// wideGroup has an offset on each of clonedQueues queues, and a slot for each.
type wideGroup struct {
	name   string
	topics []string
	base   int64
}

type wideCommits struct{ wideGroup }

func (g wideCommits) Request(slot int) *remoting.Command {
	return harness.CommitRequest(g.name, g.topics[slot/queuesPerRow], slot%queuesPerRow, g.base+int64(slot))
}

func (wideCommits) Check(_ int, reply *remoting.Command) error { return load.Succeeded(reply) }

type wideQueries struct{ wideGroup }

func (g wideQueries) Request(slot int) *remoting.Command {
	return harness.QueryRequest(g.name, g.topics[slot/queuesPerRow], slot%queuesPerRow)
}

func (g wideQueries) Check(slot int, reply *remoting.Command) error {
	return checkOffset(reply, g.base+int64(slot))
}

// timeClones copies two groups in turn into a third, so that every clone moves every queue.
func timeClones(b *testing.B, t *table, address string, took *series) {
	b.Helper()
	sources := []wideGroup{{blueGroup, t.topics, 1_000_000}, {greenGroup, t.topics, 2_000_000}}
	for _, source := range sources {
		driveScripts(b, address, []load.Script{wideCommits{source}}, clonedQueues, 0)
	}
	tool := harness.Dial(b, address)
	for i := range *rounds * clonesPerRound {
		source := sources[i%len(sources)]
		target := wideGroup{targetGroup, t.topics, source.base}
		start := time.Now()
		tool.Succeed(harness.Request(remoting.CloneGroupOffset, "srcGroup", source.name, "destGroup", target.name, "offline", true))
		took.add(millis(time.Since(start)))
		driveScripts(b, address, []load.Script{wideQueries{target}}, clonedQueues, 0)
	}
}
