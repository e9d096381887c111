// Package checkpoint keeps the offsets of past times on disk, with the masters and their queue ends.
//
// A chain is one full checkpoint and the deltas after it, each holding the rows
// that changed. Chains are deleted whole, oldest first.
package checkpoint

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/atomicfile"
)

// Defaults: how often checkpoints are taken, and the bounds of Config.
const (
	DefaultInterval = time.Minute
	DefaultMaxAge   = 7 * 24 * time.Hour
	DefaultMaxBytes = 1 << 30
)

const (
	fullSuffix  = ".full"
	deltaSuffix = ".delta"
	diskBlock   = 4096
	// chainsPerBound is how many chains fit in a bound at least, so that deleting
	// one loses only a small part of the past.
	chainsPerBound = 8
	// maxDeltaRatio bounds the deltas of a chain by its full checkpoint, and with
	// them the work of reading it.
	maxDeltaRatio = 4
)

// Config says where checkpoints are kept, and how many.
type Config struct {
	Dir      string
	MaxAge   time.Duration
	MaxBytes int64
}

type file struct {
	at    time.Time
	full  bool
	bytes int64 // on disk
}

// Store is one node's checkpoints.
type Store struct {
	cfg Config

	mu    sync.Mutex
	files []file // oldest first
	// last is the state of the newest file; nil makes the next one full.
	last *fsm.State
}

// Open lists the checkpoints in a directory, which it creates if need be.
func Open(cfg Config) (*Store, error) {
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(cfg.Dir)
	s := &Store{cfg: cfg}
	for _, entry := range entries {
		suffix := filepath.Ext(entry.Name())
		millis, misnamed := strconv.ParseInt(strings.TrimSuffix(entry.Name(), suffix), 10, 64)
		if suffix == atomicfile.Suffix {
			err = errors.Join(err, os.Remove(filepath.Join(cfg.Dir, entry.Name())))
		} else if info, gone := entry.Info(); misnamed == nil && gone == nil && (suffix == fullSuffix || suffix == deltaSuffix) {
			s.files = append(s.files, file{at: time.UnixMilli(millis), full: suffix == fullSuffix, bytes: onDisk(info.Size())})
		}
	}
	return s, err
}

func onDisk(size int64) int64 { return (size + diskBlock - 1) / diskBlock * diskBlock }

func (s *Store) path(f file) string {
	suffix := deltaSuffix
	if f.full {
		suffix = fullSuffix
	}
	return filepath.Join(s.cfg.Dir, fmt.Sprintf("%015d%s", f.at.UnixMilli(), suffix))
}

// Save stores a frozen state as of now, unless nothing that a checkpoint holds has changed.
func (s *Store) Save(state *fsm.State, now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := file{at: time.UnixMilli(now.UnixMilli()), full: s.last == nil}
	if len(s.files) > 0 && !f.at.After(s.files[len(s.files)-1].at) {
		return fmt.Errorf("the clock is behind the newest checkpoint, %s", s.path(s.files[len(s.files)-1]))
	}
	rows := state.Checkpoint(s.last)
	if !f.full && rows.EmptyCheckpoint() {
		s.last = state
		return s.prune(now)
	}
	if !f.full && s.chainIsLong(now) {
		f.full, rows = true, state.Checkpoint(nil)
	}
	if err := atomicfile.Write(s.path(f), 0o600, rows.WriteSnapshot); err != nil {
		return errors.Join(err, s.prune(now))
	}
	info, err := os.Stat(s.path(f))
	if err != nil {
		return err
	}
	f.bytes = onDisk(info.Size())
	s.files, s.last = append(s.files, f), state
	return s.prune(now)
}

// chainEndingAt returns the files from the last full one up to and including files[i].
func (s *Store) chainEndingAt(i int) []file { return s.files[chainStart(s.files, i) : i+1] }

func chainStart(files []file, i int) int {
	for i > 0 && !files[i].full {
		i--
	}
	return i
}

// countUpTo counts the files that are not after a time.
func countUpTo(files []file, at time.Time) int {
	count, _ := slices.BinarySearchFunc(files, at.Add(time.Nanosecond), func(f file, t time.Time) int { return f.at.Compare(t) })
	return count
}

func totalBytes(files []file) (total int64) {
	for _, f := range files {
		total += f.bytes
	}
	return total
}

func (s *Store) chainIsLong(now time.Time) bool {
	chain := s.chainEndingAt(len(s.files) - 1)
	limit := min(maxDeltaRatio*chain[0].bytes, s.cfg.MaxBytes/chainsPerBound)
	return totalBytes(chain[1:]) >= limit || now.Sub(chain[0].at) > s.cfg.MaxAge/chainsPerBound
}

// prune deletes the chains that no time within MaxAge needs, and those beyond
// MaxBytes. The newest always stays.
func (s *Store) prune(now time.Time) error {
	for len(s.files) > 1 {
		next := 1 + slices.IndexFunc(s.files[1:], func(f file) bool { return f.full })
		if next == 0 || now.Sub(s.files[next].at) < s.cfg.MaxAge && totalBytes(s.files) <= s.cfg.MaxBytes {
			break
		}
		// Newest first, so that a crash leaves no delta without what it builds on.
		for i := next - 1; i >= 0; i-- {
			if err := os.Remove(s.path(s.files[i])); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
			s.files = slices.Delete(s.files, i, i+1)
		}
	}
	return nil
}

// Past is a group's offsets at a checkpoint.
type Past struct {
	// Time is zero if there is no checkpoint that early.
	Time time.Time `json:"time"`
	Rows []fsm.Row `json:"rows"`
	// Oldest is the time of the store's first checkpoint, if it has any.
	Oldest time.Time `json:"oldest"`
}

// Find returns a group's offsets at the last checkpoint that is not after a time.
func (s *Store) Find(group string, at time.Time) (past Past, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.files) > 0 {
		past.Oldest = s.files[0].at
	}
	count := countUpTo(s.files, at)
	if count == 0 {
		return past, nil
	}
	chain := s.chainEndingAt(count - 1)
	if !chain[0].full {
		return past, fmt.Errorf("%s has no full checkpoint before it", s.path(chain[0]))
	}
	rows := map[fsm.RowKey]fsm.Row{}
	for _, f := range chain {
		state, err := read(s.path(f))
		if err != nil {
			s.last = nil // Build nothing more on this chain.
			return past, fmt.Errorf("%s: %w", s.path(f), err)
		}
		for _, key := range state.Rows(group) {
			if rows[key] = state.Row(key); !state.HasOffsets(key) {
				delete(rows, key)
			}
		}
	}
	past.Time, past.Rows = chain[len(chain)-1].at, slices.Collect(maps.Values(rows))
	return past, nil
}

func read(path string) (*fsm.State, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return fsm.ReadSnapshot(bufio.NewReader(f))
}
