//go:build interop

package interop

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/harness"
)

func (s *site) held(t *testing.T) {
	t.Run("after a restore", s.heldAfterRestore)
	t.Run("after a recovery", s.heldAfterRecovery)
	t.Run("when Gantry had the name first", s.heldAtFirstAttach)
}

// requireHeld checks that neither side's offsets reach the other.
func (s *site) requireHeld(t *testing.T, group string, stored, actual position) {
	t.Helper()
	writes := s.spy.written("")
	s.awaitPolls(t)
	for _, name := range s.names() {
		require.NotEmpty(t, s.listed(t, name).Held)
	}
	drift := read[api.Drift](t, s, "/v1/drift")
	require.False(t, drift.InSync)
	require.Len(t, drift.Held, 2)
	require.Equal(t, stored, s.stored(t, group))
	require.Equal(t, actual, s.actual(t, group))
	require.Equal(t, writes, s.spy.written(""))
}

func (s *site) heldAfterRestore(t *testing.T) {
	file := filepath.Join(t.TempDir(), "backup")
	s.seed(t, 10, "onward", "backward")
	s.ctl(t, "backup save "+file).OK()
	s.seed(t, 15, "onward")
	s.seed(t, 2, "backward")
	s.createTopic(t, "younger", 1)
	s.awaitQueues(t, "younger", 1, 1)

	s.change(t, "backup restore "+file)
	s.requireHeld(t, "onward", all(10), all(15))
	require.Contains(t, s.differences(t, "master", "group=onward"), "broker-b offsets ahead 10 15")
	require.Contains(t, s.differences(t, "master", "topic=younger"), "broker-a topic extra")

	// A repair neither rewinds nor deletes unless told to.
	repair := s.change(t, "drift repair")
	require.False(t, slices.ContainsFunc(repair.Moves, func(m api.Move) bool { return m.Group == "onward" }), "undoing the repair would rewind it")
	s.awaitActual(t, "backward", all(10))
	s.awaitStored(t, "onward", all(15))
	s.awaitQueues(t, "younger", 1, 1)
	s.awaitInSync(t)
	require.Empty(t, s.spy.written("onward"))
	require.Empty(t, s.spy.written("younger"))

	s.change(t, "backup restore "+file)
	s.change(t, "drift repair --rewind")
	s.awaitActual(t, "onward", all(10))
	s.awaitInSync(t)
}

func (s *site) heldAfterRecovery(t *testing.T) {
	s.seed(t, 10, "survivor")
	survivor := s.gantry.Leader()
	for _, n := range s.gantry.Nodes {
		n.Kill()
	}
	s.commit(t, "survivor", 4)
	harness.Ctl(t, "cluster", "recover", "--data-dir", survivor.DataDir, "--yes").OK()
	survivor.Start()
	survivor.AwaitReady()
	s.requireHeld(t, "survivor", all(10), all(4))

	s.change(t, "drift accept")
	s.awaitStored(t, "survivor", all(4))
	s.awaitInSync(t)
	require.Empty(t, s.spy.written("survivor"))
}

func (s *site) heldAtFirstAttach(t *testing.T) {
	s.commit(t, "native", 12)
	s = &site{farm: s.farm, spy: s.spy, gantry: harness.StartCluster(t, 1)}
	standalone := s.gantry.Nodes[0].Dial()
	standalone.CreateTopic(ledger, 2)
	standalone.Commit("native", ledger, 0, 3)

	s.restartGantry(t, "--attach", s.spy.nameServer, "--attach-interval", "500ms", "--manage")
	require.NotEmpty(t, s.listed(t, brokerA).Held)
	require.Empty(t, s.listed(t, brokerB).Held)
	require.Equal(t, position{3, -1, 12, 12}, s.stored(t, "native"))
	s.change(t, "drift accept --broker "+brokerA)
	s.awaitStored(t, "native", all(12))
	require.Empty(t, s.spy.written("native"))
}
