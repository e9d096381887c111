package raftsnap

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/cluster/remedy"
)

const (
	retainedSnapshots = 2
	snapshotFile      = "state.bin"
	// unfinishedSuffix ends the directory of a snapshot that Raft is writing.
	unfinishedSuffix = ".tmp"
	snapshotSyncStep = 1 << 20 // bytes
)

// Store syncs a snapshot as it is written. Raft syncs it once at the end, and
// the log's own syncs would then wait behind all of it.
type Store struct {
	*raft.FileSnapshotStore
	dir string
}

// Open makes the directory of snapshots in dataDir, unless it is there.
func Open(dataDir string, log hclog.Logger) (*Store, error) {
	dir := filepath.Join(dataDir, "snapshots")
	files, err := raft.NewFileSnapshotStoreWithLogger(dataDir, retainedSnapshots, log)
	if err != nil {
		return nil, remedy.File(dir, err)
	}
	return &Store{FileSnapshotStore: files, dir: dir}, nil
}

// Dir returns the directory of snapshots.
func (s *Store) Dir() string { return s.dir }

// Create implements raft.SnapshotStore.
func (s *Store) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration,
	membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.FileSnapshotStore.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, err
	}
	return &steadySink{SnapshotSink: sink, path: filepath.Join(s.dir, sink.ID()+unfinishedSuffix, snapshotFile)}, nil
}

type steadySink struct {
	raft.SnapshotSink
	path     string
	unsynced int
}

func (s *steadySink) Write(data []byte) (int, error) {
	size, err := s.SnapshotSink.Write(data)
	if s.unsynced += size; err == nil && s.unsynced >= snapshotSyncStep {
		s.unsynced, err = 0, syncPath(s.path)
	}
	return size, err
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
