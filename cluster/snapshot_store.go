package cluster

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"
)

const (
	snapshotFile = "state.bin"
	// unfinishedSuffix ends the directory of a snapshot that Raft is writing.
	unfinishedSuffix = ".tmp"
	snapshotSyncStep = 1 << 20 // bytes
)

// steadySnapshots syncs a snapshot as it is written. Raft syncs it once at the end, and
// the log's own syncs would then wait behind all of it.
type steadySnapshots struct {
	*raft.FileSnapshotStore
	dir string
}

func (s steadySnapshots) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration,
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
