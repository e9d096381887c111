package verdict_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/cluster/internal/model"
	"github.com/gantrymq/gantry/test/cluster/internal/verdict"
)

const source, target = 0, 1

func operation(start, end time.Duration, request model.Request, outcome model.Outcome) model.Operation {
	return model.Operation{Start: start, End: end, Request: request, Reply: model.Reply{Outcome: outcome}}
}

func commit(start, end time.Duration, group int, offset int64, outcome model.Outcome) model.Operation {
	return operation(start, end, model.Request{Kind: model.Commit, Group: group, Offset: offset}, outcome)
}

func query(at time.Duration, group int, seen int64) model.Operation {
	op := operation(at, at+1, model.Request{Kind: model.Query, Group: group}, model.Done)
	op.Reply.Seen[group][0] = seen
	return op
}

func clone(start, end time.Duration, outcome model.Outcome) model.Operation {
	return operation(start, end, model.Request{Kind: model.Clone, Source: source, Group: target}, outcome)
}

func lock(at time.Duration, owner string, outcome model.Outcome) model.Operation {
	return operation(at, at+1, model.Request{Kind: model.Lock, Owner: owner}, outcome)
}

// requireTellsApart shows that the last operation alone decides the verdict.
func requireTellsApart(t *testing.T, before []model.Operation, right, wrong model.Operation) {
	t.Helper()
	require.NoError(t, search(t, append(before, right)...).Err())
	require.ErrorContains(t, search(t, append(before, wrong)...).Err(), "not linearizable")
}

func search(t *testing.T, history ...model.Operation) verdict.Search {
	t.Helper()
	searches := verdict.Linearize(history)
	require.Len(t, searches, 1)
	return searches[0]
}

func TestCheckerRejectsAStaleRead(t *testing.T) {
	requireTellsApart(t, []model.Operation{
		commit(0, 1, source, 40, model.Done),
		commit(10, 11, source, 55, model.Done),
		query(30, source, 55),
	}, query(20, source, 55), query(20, source, 40))
}

func TestCheckerRejectsALostWrite(t *testing.T) {
	requireTellsApart(t, []model.Operation{
		commit(0, 1, source, 40, model.Done),
		query(10, source, 40),
	}, query(20, source, 40), query(20, source, model.NoOffset))
}

func TestCheckerRejectsACloneAppliedTwice(t *testing.T) {
	for _, outcome := range []model.Outcome{model.Done, model.Unknown} {
		requireTellsApart(t, []model.Operation{
			commit(0, 1, source, 40, model.Done),
			clone(10, 50, outcome),
			query(20, target, 40),
			commit(30, 31, target, 55, model.Done),
		}, query(60, target, 55), query(60, target, 40))
	}
}

func TestCheckerRejectsACloneOfNothingThatReportsSuccess(t *testing.T) {
	requireTellsApart(t, nil, clone(0, 1, model.Refused), clone(0, 1, model.Done))
}

func TestCheckerRejectsALockWithTwoHolders(t *testing.T) {
	requireTellsApart(t, []model.Operation{lock(0, "a", model.Done)}, lock(10, "b", model.Refused), lock(10, "b", model.Done))
}

func TestCheckerRejectsAWriteThatWasPromisedNotToHappen(t *testing.T) {
	requireTellsApart(t, []model.Operation{commit(0, 1, source, 40, model.NotDone)}, query(10, source, model.NoOffset), query(10, source, 40))
}

func TestAnUnknownWriteMayApplyLateOrNeverButCannotBeTakenBack(t *testing.T) {
	never := []model.Operation{commit(0, 1, source, 40, model.Unknown), query(10, source, model.NoOffset)}
	require.NoError(t, search(t, never...).Err())
	requireTellsApart(t, append(never, query(20, source, 40)), query(30, source, 40), query(30, source, model.NoOffset))
}

func TestVisualisationShowsOperationsAndFaults(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.html")
	failed := search(t, commit(0, 1, source, 40, model.Done), query(10, source, 39))
	require.NoError(t, failed.Visualize(path, []verdict.Span{{Name: "kill-leader", Start: 2, End: 8}}))
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(page), "query g0[0] is 39")
	assert.Contains(t, string(page), "kill-leader")
}

func TestReplicasMustAgreeOnlyAtEqualIndexes(t *testing.T) {
	var replicas verdict.Replicas
	replicas.Observe([]api.Node{{ID: "n1", AppliedIndex: 7, StateHash: "aa"}, {ID: "n2", AppliedIndex: 6, StateHash: "bb"}, {ID: "n3"}})
	replicas.Observe([]api.Node{{ID: "n2", AppliedIndex: 7, StateHash: "aa"}})
	require.NoError(t, replicas.Err())
	assert.Equal(t, 1, replicas.Comparisons())
	replicas.Observe([]api.Node{{ID: "n3", AppliedIndex: 7, StateHash: "cc"}})
	require.ErrorContains(t, replicas.Err(), "at index 7")
}

func TestLeaksOfEitherKindAreReported(t *testing.T) {
	fresh, err := verdict.ReadUsage(strings.NewReader("# TYPE go_goroutines gauge\ngo_goroutines 50\nprocess_open_fds 20\n"))
	require.NoError(t, err)
	require.NoError(t, verdict.Usage{Goroutines: 62, Descriptors: 32}.Leak(fresh, 2))
	require.Error(t, verdict.Usage{Goroutines: 63, Descriptors: 20}.Leak(fresh, 2))
	require.Error(t, verdict.Usage{Goroutines: 50, Descriptors: 33}.Leak(fresh, 2))
	_, err = verdict.ReadUsage(strings.NewReader("go_goroutines 50\n"))
	require.Error(t, err)
}
