package attached_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/play"
	"github.com/gantrymq/gantry/test/attached/internal/schedule"
	"github.com/gantrymq/gantry/test/attached/internal/verdict"
)

var (
	firstSeed = flag.Uint64("chaos.seed", 1, "seed of the first schedule; 0 picks one")
	schedules = flag.Int("chaos.schedules", 12, "how many schedules to play, with consecutive seeds")
	atOnce    = flag.Int("chaos.at-once", 6, "how many schedules to play at a time")
	leftOut   = flag.String("chaos.without", "", "steps to leave out, such as 3,7-12")
)

func TestPromisesBesideBrokersHoldUnderChaos(t *testing.T) {
	suite{schedule.New, verdict.Delivery, verdict.All}.run(t, *schedules)
}

// Each of these takes about three times as long.
func TestHandoversHoldUnderChaos(t *testing.T) {
	suite{schedule.NewHandovers, verdict.PairDelivery, verdict.Handovers}.run(t, (*schedules+2)/3)
}

// suite is a kind of schedule, with the verdict that its consumers are given time to meet, and all its verdicts.
type suite struct {
	schedule      func(seed uint64) schedule.Schedule
	delivery, all func(history.History) []verdict.Violation
}

func (kind suite) run(t *testing.T, count int) {
	t.Helper()
	first := *firstSeed
	if first == 0 {
		first = 1 + rand.Uint64N(1e9)
	}
	without, err := parseSteps(*leftOut)
	require.NoError(t, err, "-chaos.without")
	t.Logf("seeds %d to %d", first, first+uint64(count)-1)

	seeds, work := make(chan uint64), tally{counts: map[string]int{}}
	var players sync.WaitGroup
	for range *atOnce {
		players.Go(func() {
			for seed := range seeds {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { work.add(kind.playAndJudge(t, kind.schedule(seed).Without(without))) })
			}
		})
	}
	for i := range uint64(count) {
		seeds <- first + i
	}
	close(seeds)
	players.Wait()

	for _, name := range slices.Sorted(maps.Keys(work.counts)) {
		t.Logf("%9d %s", work.counts[name], name)
		if count >= 10 && len(without) == 0 {
			assert.Positive(t, work.counts[name], "the verdicts had no %s to judge", name)
		}
	}
}

func (kind suite) playAndJudge(t *testing.T, s schedule.Schedule) history.History {
	t.Helper()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%vTo run it again: %s", s, strings.TrimSuffix(fmt.Sprintf("make chaos-attached SEED=%d SCHEDULES=1 WITHOUT=%s", s.Seed, *leftOut), " WITHOUT="))
		}
	})
	p := play.New(t, s)
	defer keepEvidence(t, s, p)
	p.Play(func(h history.History) bool { return len(kind.delivery(h)) == 0 })
	h := p.History()
	for _, violation := range kind.all(h) {
		t.Errorf("seed %d: %v", s.Seed, violation)
	}
	return h
}

func keepEvidence(t *testing.T, s schedule.Schedule, p *play.Player) {
	t.Helper()
	if !t.Failed() {
		return
	}
	dir, err := os.MkdirTemp("", fmt.Sprintf("gantry-attached-%d-", s.Seed))
	require.NoError(t, err)
	files := map[string]string{"history.txt": fmt.Sprint(s, p.History())}
	for _, n := range p.Nodes {
		files[n.ID+".log"] = n.Log()
		n.Kill()
		require.NoError(t, os.CopyFS(filepath.Join(dir, n.ID), os.DirFS(n.DataDir)))
	}
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	t.Logf("The history, and the nodes' logs and data, are in %s", dir)
}

func parseSteps(text string) (steps []int, _ error) {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(from, 10, 8)
		last, errLast := strconv.ParseUint(to, 10, 8)
		if errFirst != nil || errLast != nil || last < first {
			return nil, fmt.Errorf("%q is neither a step's number nor a range of them", part)
		}
		for step := first; step <= last; step++ {
			steps = append(steps, int(step))
		}
	}
	return steps, nil
}

// tally counts what the verdicts had to judge, so that a run cannot pass by doing nothing.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(h history.History) {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := func(name string, happened bool) {
		if t.counts[name] += 0; happened {
			t.counts[name]++
		}
	}
	t.counts["messages on final masters"] += len(h.Final)
	t.counts["writes by Gantry"] += len(h.Writes)
	for _, pair := range h.Pairs {
		t.counts["handovers of "+pair.Name+" groups"] += pair.HandedOver
		t.counts["handovers that were rolled back"] += pair.RolledBack
	}
	for _, g := range h.Groups {
		for _, e := range g.Events {
			count("acknowledged relayed commits", g.Relayed && e.Kind == client.Committed)
		}
	}
	for _, c := range h.Changes {
		count("acknowledged changes", c.Acknowledged)
	}
	for _, m := range h.MasterChanges {
		count("changes of master that lost messages", len(m.Truncations) > 0)
		count("changes of master that lost none", len(m.Truncations) == 0)
	}
	for _, c := range h.Checks {
		count("runs of drift that exited with 0", c.ExitCode == 0)
		count("runs of drift that did not", c.ExitCode != 0)
	}
}
