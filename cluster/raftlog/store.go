package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/gantrymq/gantry/cluster/remedy"
	"github.com/gantrymq/gantry/fsm"
)

// lockTimeout lets a predecessor finish exiting. Without one, bolt waits for ever.
const lockTimeout = time.Second

// Store adds to bolt a checksum per record, and stops the node when the disk
// fails it: Raft would carry on as a member that can store nothing.
type Store struct {
	*raftboltdb.BoltStore
	path string
	fail func(error)
}

// Open locks the file at path and verifies its structure, or creates it.
func Open(path string) (*Store, error) {
	err := checkBoltFile(path, checkStored)
	var store *raftboltdb.BoltStore
	if err == nil {
		store, err = raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{
			Timeout: lockTimeout,
			// The free list is rebuilt on opening, rather than rewritten on each commit.
			NoFreelistSync: true,
			FreelistType:   bbolt.FreelistMapType,
		}})
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = remedy.ErrLocked
	}
	if err != nil {
		return nil, remedy.File(path, err)
	}
	return &Store{BoltStore: store, path: path, fail: func(error) {}}, nil
}

// Path returns the name of the file.
func (s *Store) Path() string { return s.path }

// OnFailure names what stops the node. It must be called before the store is shared.
func (s *Store) OnFailure(fail func(error)) { s.fail = fail }

// checkStored knows raft-boltdb's two buckets. Entries are checked by VerifyAfter.
func checkStored(bucket string, key, value []byte) error {
	switch {
	case bucket == "logs" && len(key) == 8:
		return nil
	case bucket == "conf" && len(value) >= crc32.Size && bytes.Equal(value, withChecksum(key, value[:len(value)-crc32.Size])):
		return nil
	default:
		return damaged("the record %.40q in %.40q", key, bucket)
	}
}

// VerifyAfter checks every entry, and that none is missing after a snapshot.
func (s *Store) VerifyAfter(snapshotIndex uint64, snapshotDir string) error {
	first, errFirst := s.FirstIndex()
	last, errLast := s.LastIndex()
	if err := errors.Join(errFirst, errLast); err != nil {
		return remedy.File(s.path, err)
	}
	if first > snapshotIndex+1 {
		return remedy.File(snapshotDir, fmt.Errorf("the snapshot of entries %d to %d is missing", snapshotIndex+1, first-1))
	}
	for index := max(first, 1); index <= last; index++ {
		// Installing a snapshot may leave a gap, which the snapshot covers.
		err := s.read(index, new(raft.Log))
		if errors.Is(err, raft.ErrLogNotFound) && index <= snapshotIndex {
			continue
		}
		if err != nil {
			return remedy.File(s.path, fmt.Errorf("entry %d: %w", index, err))
		}
	}
	return nil
}

func checksumOf(header, data []byte) []byte {
	table := crc32.MakeTable(crc32.Castagnoli)
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(header, table), table, data))
}

func checksum(entry *raft.Log) []byte {
	return checksumOf(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Index), entry.Term), entry.Data)
}

func withChecksum(key, value []byte) []byte { return slices.Concat(value, checksumOf(key, value)) }

func (s *Store) read(index uint64, entry *raft.Log) error {
	*entry = raft.Log{}
	if err := s.BoltStore.GetLog(index, entry); err != nil {
		return err
	}
	if entry.Index != index || !bytes.Equal(entry.Extensions, checksum(entry)) {
		return fmt.Errorf("%w: its checksum does not match", fsm.ErrCorrupt)
	}
	entry.Extensions = nil
	return nil
}

// GetLog verifies the entry's checksum.
func (s *Store) GetLog(index uint64, entry *raft.Log) error {
	err := s.read(index, entry)
	if errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	return s.check(err)
}

// StoreLog implements raft.LogStore.
func (s *Store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs adds the checksums to copies, since Raft sends the entries meanwhile.
func (s *Store) StoreLogs(entries []*raft.Log) error {
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		stored := *entry
		stored.Extensions = checksum(entry)
		summed[i] = &stored
	}
	return s.check(s.BoltStore.StoreLogs(summed))
}

// DeleteRange implements raft.LogStore.
func (s *Store) DeleteRange(first, last uint64) error {
	return s.check(s.BoltStore.DeleteRange(first, last))
}

// Set stores a term or a vote with a checksum: a node that misremembered one could
// vote twice.
func (s *Store) Set(key, value []byte) error {
	return s.check(s.BoltStore.Set(key, withChecksum(key, value)))
}

// Get drops the checksum, which Open verified.
func (s *Store) Get(key []byte) ([]byte, error) {
	value, err := s.BoltStore.Get(key)
	return value[:max(0, len(value)-crc32.Size)], err
}

// SetUint64 implements raft.StableStore.
func (s *Store) SetUint64(key []byte, value uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

// GetUint64 implements raft.StableStore.
func (s *Store) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

func (s *Store) check(err error) error {
	if err != nil {
		err = remedy.File(s.path, err)
		s.fail(err)
	}
	return err
}
