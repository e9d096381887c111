package attach

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

func TestASweepReachesEveryRecordOnceInAPeriodAndEvenly(t *testing.T) {
	const records, polls = 3000, 9
	turns, at := map[int]int{}, time.UnixMilli(1_800_000_000_000)
	for range polls {
		s, reached := sweep{from: at, to: at.Add(maxSweep / polls)}, 0
		for i := range records {
			if s.reaches(fmt.Sprint("topic-", i), records) {
				turns[i]++
				reached++
			}
		}
		require.InEpsilon(t, records/polls, reached, 0.25)
		at = s.to
	}
	require.Equal(t, slices.Repeat([]int{1}, records), slices.Collect(maps.Values(turns)))
}

func TestEndsAreNotKeptAcrossChangesThatCouldHaveCreatedATopicAgain(t *testing.T) {
	client := new(rocketmq.Client)
	kept := replicaEnds{client: client, version: fsm.TableVersion{Epoch: 1, Counter: 7}}
	for version, holds := range map[fsm.TableVersion]bool{
		{Epoch: 1, Counter: 7}: true, {Epoch: 1, Counter: 8}: true, {Epoch: 1, Counter: 9}: false, {Epoch: 1, Counter: 6}: false, {Epoch: 2, Counter: 8}: false,
	} {
		require.Equal(t, holds, kept.holdsFor(client, version), version)
	}
	require.False(t, kept.holdsFor(new(rocketmq.Client), kept.version))
}
