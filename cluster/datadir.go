package cluster

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/cluster/raftlog"
	"github.com/gantrymq/gantry/cluster/raftsnap"
	"github.com/gantrymq/gantry/cluster/remedy"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/atomicfile"
)

const (
	dataFormat   = 1
	identityFile = "identity.json"
	logFile      = "raft.db"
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
	store     *raftlog.Store
	snapshots *raftsnap.Store
	// verified is the newest snapshot as verify decoded it, until a Node takes it.
	verified atomic.Pointer[fsm.State]
}

func (d *DataDir) identity() identity   { return *d.current.Load() }
func (d *DataDir) identityPath() string { return filepath.Join(d.path, identityFile) }

// OpenDataDir locks and verifies a node's directory, or creates it. An error names
// the file at fault and the remedy. A blank node accepts any node's directory.
func OpenDataDir(path, node string, log hclog.Logger) (*DataDir, error) {
	d := &DataDir{path: path}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, remedy.File(path, err)
	}
	id, err := d.readIdentity(node)
	if err != nil {
		return nil, err
	}
	if d.store, err = raftlog.Open(filepath.Join(path, logFile)); err != nil {
		return nil, err
	}
	d.snapshots, err = raftsnap.Open(path, log.Named("snapshots"))
	if err == nil && id == nil {
		err = d.create(node)
	} else if err == nil {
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
		return nil, remedy.File(d.identityPath(), fmt.Errorf("format %d is %w", id.Format, fsm.ErrNewerFormat))
	case err != nil || id.Format < 1 || id.Incarnation == "":
		return nil, remedy.File(d.identityPath(), cmp.Or(err, fsm.ErrCorrupt))
	case node != "" && id.Node != node:
		return nil, fmt.Errorf("%s: the directory belongs to node %q, not %q; correct --id or --data-dir", d.identityPath(), id.Node, node)
	}
	return &id, nil
}

func (d *DataDir) create(node string) error {
	if used, err := raft.HasExistingState(d.store, d.store, d.snapshots); used || err != nil {
		return remedy.File(d.identityPath(), cmp.Or(err, errors.New("it is missing, though the directory holds a log")))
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
		err = atomicfile.WriteBytes(d.identityPath(), append(data, '\n'), 0o600)
	}
	if err != nil {
		return remedy.File(d.identityPath(), err)
	}
	d.current.Store(&id)
	return nil
}

// verify makes sure that the newest snapshot and the log add up to everything
// this node once held. Raft would fall back to older data, or to none.
func (d *DataDir) verify() error {
	if stored, _ := d.store.Get([]byte(incarnationKey)); string(stored) != d.identity().Incarnation {
		return remedy.File(d.store.Path(), fmt.Errorf("it was emptied or replaced, and is not the log that %s describes", identityFile))
	}
	covered, err := d.snapshots.Verify(func(file io.Reader) error {
		state, err := fsm.ReadSnapshot(bufio.NewReader(file))
		d.verified.Store(state)
		return err
	})
	if err != nil {
		return err
	}
	return d.store.VerifyAfter(covered, d.snapshots.Dir())
}
