//go:build interop

package interop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

// The tool reads pages of 2,000 and stops one row short of the total it is
// told, so both counts leave a last page of one.
func TestLargeTablesAreListedWholeOrRefusedClearly(t *testing.T) {
	g := startGantry(t)
	topics := g.createMany(t, remoting.UpdateTopicList, "topicConfigList", "topicName", 100_001)
	groups := g.createMany(t, remoting.UpdateGroupList, "groupConfigList", "groupName", 2_001)

	for method, want := range map[string][]string{"getAllTopicConfig": topics, "getAllSubscriptionGroup": groups} {
		got, err := tools{g, v5}.api(method, g.broker)
		require.NoError(t, err)
		requireSameNames(t, want, got)
	}
	for _, r := range releases {
		requireSameNames(t, topics, tools{g, r}.run(t, "topicList").words())
	}

	// The 4.x tool cannot page, and these topics do not fit in one frame.
	tools{g, v4}.try(t, "exportMetadata -f "+t.TempDir()+onCluster).has(t, "CODE: 1 DESC: … 16777216")
}

func (g *target) createMany(t *testing.T, code remoting.Code, listKey, nameKey string, count int) (names []string) {
	t.Helper()
	var rows []object
	for i := range count {
		names = append(names, fmt.Sprintf("one-of-a-great-many-%06d", i))
		rows = append(rows, object{nameKey: names[i]})
	}
	for batch := range slices.Chunk(rows, 5000) {
		succeed(t, g.broker, withBody(request(code), object{listKey: batch}))
	}
	return names
}

// requireSameNames spares the reader a diff of 100,000 lines.
func requireSameNames(t *testing.T, sorted, got []string) {
	t.Helper()
	slices.Sort(got)
	require.True(t, slices.Equal(sorted, got), "want %d names, got %d; the last is %q", len(sorted), len(got), got[max(0, len(got)-1):])
}
