package cluster

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/atomicfile"
)

const (
	dataFormat        = 1
	identityFile      = "identity.json"
	logFile           = "raft.db"
	retainedSnapshots = 2
	// incarnationKey ties the log to its identity file.
	incarnationKey = "GantryIncarnation"
)

// identity says whose a data directory is.
type identity struct {
	Format int    `json:"format"`
	Node   string `json:"node"`
	// Incarnation is drawn when the directory is made. It tells a node that was
	// wiped from one that remembers its votes.
	Incarnation string `json:"incarnation"`
	// Cluster is blank until the node has founded a cluster or been added to one.
	Cluster string `json:"cluster,omitempty"`
	// Founders maps the ids of the founding nodes to their incarnations.
	Founders map[string]string `json:"founders,omitempty"`
	// Peers is what the node was configured with when it joined.
	Peers []Member `json:"peers,omitempty"`
}

// DataDir is a locked data directory whose contents were verified.
type DataDir struct {
	path      string
	current   atomic.Pointer[identity]
	store     *logStore
	snapshots steadySnapshots
	// verified is the newest snapshot as verify decoded it, until a Node takes it.
	verified atomic.Pointer[fsm.State]
}

func (d *DataDir) identity() identity   { return *d.current.Load() }
func (d *DataDir) identityPath() string { return filepath.Join(d.path, identityFile) }
func (d *DataDir) snapshotDir() string  { return filepath.Join(d.path, "snapshots") }

// fileError names a file, what is wrong with it and what to do.
func fileError(path string, err error) error {
	return fmt.Errorf("%s: %w; %s", path, err, remedyFor(err))
}

func remedyFor(err error) string {
	switch {
	case errors.Is(err, fsm.ErrNewerFormat):
		return "upgrade gantry-node on this machine"
	case errors.Is(err, errLocked):
		return "stop that process, or give this one another --data-dir"
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG), isDiskFullText(err):
		return "free some space on that disk and start the node again"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR):
		return "give the node a --data-dir that it may write to"
	default:
		return "move the data directory aside, start the node again and run `gantryctl member replace`; " +
			"if no other node has the data, use `gantryctl backup restore` on a new cluster"
	}
}

// OpenDataDir locks and verifies a node's directory, or creates it. An error names
// the file at fault and the remedy. A blank node accepts any node's directory.
func OpenDataDir(path, node string, log hclog.Logger) (*DataDir, error) {
	d := &DataDir{path: path}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fileError(path, err)
	}
	id, err := d.readIdentity(node)
	if err != nil {
		return nil, err
	}
	if d.store, err = openLogStore(filepath.Join(path, logFile)); err != nil {
		return nil, err
	}
	d.snapshots.dir = d.snapshotDir()
	d.snapshots.FileSnapshotStore, err = raft.NewFileSnapshotStoreWithLogger(path, retainedSnapshots, log.Named("snapshots"))
	switch {
	case err != nil:
		err = fileError(d.snapshotDir(), err)
	case id == nil:
		err = d.create(node)
	default:
		d.current.Store(id)
		err = d.verify()
	}
	if err != nil {
		d.store.Close()
		return nil, err
	}
	return d, nil
}

// Close releases the directory, after the Node that uses it has closed.
func (d *DataDir) Close() error { return d.store.Close() }

// readIdentity returns nil if there is no identity file.
func (d *DataDir) readIdentity(node string) (*identity, error) {
	data, err := os.ReadFile(d.identityPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var id identity
	if err == nil {
		err = json.Unmarshal(data, &id)
	}
	switch {
	case id.Format > dataFormat:
		return nil, fileError(d.identityPath(), fmt.Errorf("format %d is %w", id.Format, fsm.ErrNewerFormat))
	case err != nil || id.Format < 1 || id.Incarnation == "":
		return nil, fileError(d.identityPath(), cmp.Or(err, fsm.ErrCorrupt))
	case node != "" && id.Node != node:
		return nil, fmt.Errorf("%s: the directory belongs to node %q, not %q; correct --id or --data-dir", d.identityPath(), id.Node, node)
	}
	return &id, nil
}

func (d *DataDir) create(node string) error {
	if used, err := raft.HasExistingState(d.store, d.store, d.snapshots); used || err != nil {
		return fileError(d.identityPath(), cmp.Or(err, errors.New("it is missing, though the directory holds a log")))
	}
	id := identity{Format: dataFormat, Node: node, Incarnation: rand.Text()}
	if err := d.store.Set([]byte(incarnationKey), []byte(id.Incarnation)); err != nil {
		return err
	}
	return d.saveIdentity(id)
}

// saveIdentity replaces the file atomically and durably.
func (d *DataDir) saveIdentity(id identity) error {
	data, err := json.MarshalIndent(id, "", "  ")
	if err == nil {
		err = atomicfile.WriteBytes(d.identityPath(), append(data, '\n'))
	}
	if err != nil {
		return fileError(d.identityPath(), err)
	}
	d.current.Store(&id)
	return nil
}

// verify makes sure that the newest snapshot and the log add up to everything
// this node once held. Raft would fall back to older data, or to none.
func (d *DataDir) verify() error {
	if stored, _ := d.store.Get([]byte(incarnationKey)); string(stored) != d.identity().Incarnation {
		return fileError(d.store.path, fmt.Errorf("it was emptied or replaced, and is not the log that %s describes", identityFile))
	}
	// Raft leaves the snapshot that it was writing when the node was killed.
	unfinished, _ := filepath.Glob(filepath.Join(d.snapshotDir(), "*"+unfinishedSuffix))
	for _, path := range unfinished {
		if err := os.RemoveAll(path); err != nil {
			return fileError(path, err)
		}
	}
	covered, err := d.verifySnapshot()
	if err != nil {
		return err
	}
	return d.store.verifyAfter(covered, d.snapshotDir())
}

// verifySnapshot reads the newest snapshot and returns the index that it covers.
func (d *DataDir) verifySnapshot() (uint64, error) {
	snapshots, err := d.snapshots.List()
	if err != nil {
		return 0, fileError(d.snapshotDir(), err)
	}
	if err := d.verifySnapshotIndexes(); err != nil || len(snapshots) == 0 {
		return 0, err
	}
	_, file, err := d.snapshots.Open(snapshots[0].ID)
	if err == nil {
		var state *fsm.State
		state, err = fsm.ReadSnapshot(bufio.NewReader(file))
		d.verified.Store(state)
		file.Close()
	}
	if err != nil {
		return 0, fileError(filepath.Join(d.snapshotDir(), snapshots[0].ID, snapshotFile), err)
	}
	return snapshots[0].Index, nil
}

// verifySnapshotIndexes checks each meta.json against its directory's name. Raft
// skips one that it cannot parse, and believes any that it can.
func (d *DataDir) verifySnapshotIndexes() error {
	paths, _ := filepath.Glob(filepath.Join(d.snapshotDir(), "*", "meta.json"))
	for _, path := range paths {
		var meta raft.SnapshotMeta
		data, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(data, &meta)
		}
		name := filepath.Base(filepath.Dir(path))
		if named, _ := filepath.Match(fmt.Sprintf("%d-%d-*", meta.Term, meta.Index), name); err != nil || !named || meta.ID != name {
			return fileError(path, cmp.Or(err, fsm.ErrCorrupt))
		}
	}
	return nil
}
