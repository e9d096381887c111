package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/gantrymq/gantry/fsm"
)

// lockTimeout lets a predecessor finish exiting. Without one, bolt waits for ever.
const lockTimeout = time.Second

var errLocked = errors.New("another process is using it")

// logStore adds to bolt a checksum per record, and stops the node when the disk
// fails it: Raft would carry on as a member that can store nothing.
type logStore struct {
	*raftboltdb.BoltStore
	path string
	fail func(error)
}

func openLogStore(path string) (*logStore, error) {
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
		err = errLocked
	}
	if err != nil {
		return nil, fileError(path, err)
	}
	return &logStore{BoltStore: store, path: path, fail: func(error) {}}, nil
}

// checkStored knows raft-boltdb's two buckets. Entries are checked by verifyAfter.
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

// verifyAfter checks every entry, and that none is missing after a snapshot.
func (s *logStore) verifyAfter(snapshotIndex uint64, snapshotDir string) error {
	first, errFirst := s.FirstIndex()
	last, errLast := s.LastIndex()
	if err := errors.Join(errFirst, errLast); err != nil {
		return fileError(s.path, err)
	}
	if first > snapshotIndex+1 {
		return fileError(snapshotDir, fmt.Errorf("the snapshot of entries %d to %d is missing", snapshotIndex+1, first-1))
	}
	for index := max(first, 1); index <= last; index++ {
		// Installing a snapshot may leave a gap, which the snapshot covers.
		err := s.read(index, new(raft.Log))
		if errors.Is(err, raft.ErrLogNotFound) && index <= snapshotIndex {
			continue
		}
		if err != nil {
			return fileError(s.path, fmt.Errorf("entry %d: %w", index, err))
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

func (s *logStore) read(index uint64, entry *raft.Log) error {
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

func (s *logStore) GetLog(index uint64, entry *raft.Log) error {
	err := s.read(index, entry)
	if errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	return s.check(err)
}

func (s *logStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *logStore) StoreLogs(entries []*raft.Log) error {
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		stored := *entry
		stored.Extensions = checksum(entry)
		summed[i] = &stored
	}
	return s.check(s.BoltStore.StoreLogs(summed))
}

func (s *logStore) DeleteRange(first, last uint64) error {
	return s.check(s.BoltStore.DeleteRange(first, last))
}

// Set stores a term or a vote with a checksum: a node that misremembered one could
// vote twice.
func (s *logStore) Set(key, value []byte) error {
	return s.check(s.BoltStore.Set(key, withChecksum(key, value)))
}

func (s *logStore) Get(key []byte) ([]byte, error) {
	value, err := s.BoltStore.Get(key)
	return value[:max(0, len(value)-crc32.Size)], err
}

func (s *logStore) SetUint64(key []byte, value uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

func (s *logStore) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

func (s *logStore) check(err error) error {
	if err != nil {
		err = fileError(s.path, err)
		s.fail(err)
	}
	return err
}

// Raft's names for the two halves of a vote.
const (
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
)

// runningStore is the logStore as a running Raft uses it for terms and votes.
type runningStore struct {
	*logStore
	log     *overlappedLog
	started func() bool
}

// SetUint64 ends its goroutine if the write fails. Raft would panic, and bury
// the message that names the file and the remedy.
func (s runningStore) SetUint64(key []byte, value uint64) error {
	if stored, err := s.GetUint64(key); err == nil && stored == value {
		return nil // Raft rewrites its term when it starts, which a full disk may refuse.
	}
	err := s.log.awaitAll()
	if err == nil && string(key) == voteTermKey {
		// Raft stores the candidate next. After a crash between, the last one would seem to have this vote.
		err = s.Set([]byte(voteCandidateKey), nil)
	}
	if err == nil {
		err = s.logStore.SetUint64(key, value)
	}
	if err != nil && s.started() {
		runtime.Goexit()
	}
	return err
}

// isDiskFullText looks at the text because bolt formats its causes with %s.
func isDiskFullText(err error) bool {
	return strings.Contains(err.Error(), syscall.ENOSPC.Error()) || strings.Contains(err.Error(), syscall.EFBIG.Error())
}
