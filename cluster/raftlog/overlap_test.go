package raftlog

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

func TestWhatDependsOnAnOverlappedWriteWaitsForIt(t *testing.T) {
	store, err := Open(filepath.Join(t.TempDir(), "raft.db"))
	require.NoError(t, err)
	defer store.Close()
	for name, depend := range map[string]func(*overlappedLog) error{
		"reading it":  func(l *overlappedLog) error { return l.GetLog(1, new(raft.Log)) },
		"deleting it": func(l *overlappedLog) error { return l.DeleteRange(1, 1) },
		"a follower's reply": func(l *overlappedLog) error {
			return (&Log{overlap: l}).AwaitSent(&raft.AppendEntriesRequest{Entries: []*raft.Log{{Index: 1}}})
		},
		"a new term": func(l *overlappedLog) error {
			return termStore{Store: store, log: l, started: func() bool { return false }}.SetUint64([]byte("CurrentTerm"), 2)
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
