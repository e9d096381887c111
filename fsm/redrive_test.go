package fsm

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestPassesRememberExactlyTheLettersThatWereSent(t *testing.T) {
	const end = 30
	matches := func(f LetterFilter, offset int64) bool {
		return f.Topic == "" || f.Topic == []string{"a", "b", "c"}[offset%3]
	}
	rapid.Check(t, func(t *rapid.T) {
		var passes Passes
		sent := map[int64]bool{}
		for range 8 {
			p := Pass{From: rapid.Int64Range(0, end-1).Draw(t, "from"), Filter: LetterFilter{Topic: rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "topic")}}
			p.To = rapid.Int64Range(p.From+1, end).Draw(t, "to")
			for offset := p.From; offset < p.To; offset++ {
				if matches(p.Filter, offset) && !sent[offset] {
					sent[offset], p.Sent = true, p.Sent+1
				}
			}
			passes = passes.with(p)
			for offset := range int64(end) {
				require.Equal(t, sent[offset], slices.ContainsFunc(passes, func(p Pass) bool { return p.From <= offset && offset < p.To && matches(p.Filter, offset) }))
			}
			require.LessOrEqual(t, passes.Unsent(0, end), int64(end-len(sent)))
		}
		require.Equal(t, Passes{{From: 0, To: end, Sent: end}}, passes.with(Pass{To: end, Sent: int64(end - len(sent))}))
	})
}

func TestOnlyOneLeaderRecordsEachStepOfAJob(t *testing.T) {
	r := newReplica(t)
	r.must(RaiseLevel{Level: JobLevel})
	parts := []Part{{Broker: broker, End: 9}}
	id := r.must(StartJob{Redrive: Redrive{Group: "billing", Rate: 1, Parts: parts}}).Change
	parts[0].Now = Cursor{Read: 4, Sent: 4}
	r.must(CancelJob{ID: id})
	r.must(AdvanceJob{ID: id, Parts: parts})
	require.True(t, Refused(r.apply(AdvanceJob{ID: id, Parts: parts}).Err(), StalePlan))
	r.must(AdvanceJob{ID: id, Step: 1, Parts: parts, End: Cancelled})
	require.EqualValues(t, 4, r.View().Passes(broker, "billing").FirstUnsent(0), "the step that was under way still counts")
}
