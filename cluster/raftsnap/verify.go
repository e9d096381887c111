package raftsnap

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/cluster/remedy"
	"github.com/gantrymq/gantry/fsm"
)

// Verify removes unfinished snapshots, and passes the newest to read, if there is one. It
// returns the index that this covers. An error names the file at fault and the remedy.
func (s *Store) Verify(read func(io.Reader) error) (uint64, error) {
	if err := s.removeUnfinished(); err != nil {
		return 0, err
	}
	snapshots, err := s.List()
	if err != nil {
		return 0, remedy.File(s.dir, err)
	}
	if err := s.verifyIndexes(); err != nil || len(snapshots) == 0 {
		return 0, err
	}
	_, file, err := s.Open(snapshots[0].ID)
	if err == nil {
		err = read(file)
		file.Close()
	}
	if err != nil {
		return 0, remedy.File(filepath.Join(s.dir, snapshots[0].ID, snapshotFile), err)
	}
	return snapshots[0].Index, nil
}

// removeUnfinished removes what Raft was writing when the node was killed.
func (s *Store) removeUnfinished() error {
	unfinished, _ := filepath.Glob(filepath.Join(s.dir, "*"+unfinishedSuffix))
	for _, path := range unfinished {
		if err := os.RemoveAll(path); err != nil {
			return remedy.File(path, err)
		}
	}
	return nil
}

// verifyIndexes checks each meta.json against its directory's name. Raft
// skips one that it cannot parse, and believes any that it can.
func (s *Store) verifyIndexes() error {
	paths, _ := filepath.Glob(filepath.Join(s.dir, "*", "meta.json"))
	for _, path := range paths {
		var meta raft.SnapshotMeta
		data, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(data, &meta)
		}
		name := filepath.Base(filepath.Dir(path))
		if named, _ := filepath.Match(fmt.Sprintf("%d-%d-*", meta.Term, meta.Index), name); err != nil || !named || meta.ID != name {
			return remedy.File(path, cmp.Or(err, fsm.ErrCorrupt))
		}
	}
	return nil
}
