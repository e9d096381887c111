package cluster

import (
	"errors"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

// slowDisk finishes each write with the next outcome that the test sends.
type slowDisk struct {
	raft.LogStore
	outcomes chan error
}

func (d slowDisk) StoreLogs(entries []*raft.Log) error {
	if err := <-d.outcomes; err != nil {
		return err
	}
	return d.LogStore.StoreLogs(entries)
}

func overSlowDisk(overlaps bool) (*overlappedLog, chan<- error) {
	disk := slowDisk{raft.NewInmemStore(), make(chan error)}
	return &overlappedLog{LogStore: disk, mayOverlap: func() bool { return overlaps }, spawn: func(write func()) { go write() }}, disk.outcomes
}

func inBackground(work func() error) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- work() }()
	return outcome
}

var errDisk = errors.New("disk failed")

func TestAFollowersReplyCountsOnlyOnceTheLeaderHasStoredTheEntry(t *testing.T) {
	leader, follower := loopbackRaftTransport(t), loopbackRaftTransport(t)
	log, disk := overSlowDisk(true)
	leader.node.overlap = log
	request := &raft.AppendEntriesRequest{Term: 1, Entries: []*raft.Log{{Index: 1, Term: 1}}}
	require.NoError(t, log.StoreLogs(request.Entries))
	replied := inBackground(func() error {
		return leader.AppendEntries("follower", follower.LocalAddr(), request, new(raft.AppendEntriesResponse))
	})
	call := <-follower.Consumer()
	call.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
	disk <- errDisk
	require.ErrorIs(t, <-replied, errDisk)
}

func TestWhatDependsOnAnOverlappedWriteWaitsForIt(t *testing.T) {
	store, err := openLogStore(filepath.Join(t.TempDir(), "raft.db"))
	require.NoError(t, err)
	defer store.Close()
	for name, depend := range map[string]func(*overlappedLog) error{
		"reading it":  func(l *overlappedLog) error { return l.GetLog(1, new(raft.Log)) },
		"deleting it": func(l *overlappedLog) error { return l.DeleteRange(1, 1) },
		"a new term": func(l *overlappedLog) error {
			return runningStore{logStore: store, log: l, started: func() bool { return false }}.SetUint64([]byte("CurrentTerm"), 2)
		},
		"the next write": func(l *overlappedLog) error { return l.StoreLog(&raft.Log{Index: 2}) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				log, disk := overSlowDisk(true)
				require.NoError(t, log.StoreLog(&raft.Log{Index: 1}))
				outcome := inBackground(func() error { return depend(log) })
				synctest.Wait()
				require.Empty(t, outcome)
				disk <- errDisk
				require.ErrorIs(t, <-outcome, errDisk)
			})
		})
	}
}

func TestAWriteThatCouldCommitAloneIsNotOverlapped(t *testing.T) {
	for entry, leadsOthers := range map[raft.LogType]bool{raft.LogCommand: false, raft.LogConfiguration: true} {
		log, disk := overSlowDisk(leadsOthers)
		outcome := inBackground(func() error { return log.StoreLog(&raft.Log{Index: 1, Type: entry}) })
		disk <- errDisk
		require.ErrorIs(t, <-outcome, errDisk)
	}
}
