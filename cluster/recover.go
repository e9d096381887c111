package cluster

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/fsm"
)

// Recovery describes a data directory as it is, or would be, after Recover.
type Recovery struct {
	Self Member
	// Cluster is the directory's cluster id, which Recover changes.
	Cluster string
	// Term and Index are those of the last log entry. The survivor with the highest
	// term, and then the highest index, has the most.
	Term, Index uint64
}

// Recover makes a stopped node the only member of a new cluster that holds all
// that the node has, including entries that were never acknowledged. The new
// cluster id keeps the old members out. A blank address keeps the present one.
func Recover(path, address string, dryRun bool) (Recovery, error) {
	if _, err := os.Stat(filepath.Join(path, identityFile)); err != nil {
		return Recovery{}, fmt.Errorf("%s is not a node's data directory: %w", path, err)
	}
	dir, err := OpenDataDir(path, "", hclog.NewNullLogger())
	if err != nil {
		return Recovery{}, err
	}
	defer dir.Close()
	id := dir.identity()
	config := raft.DefaultConfig()
	config.LocalID, config.LogOutput = raft.ServerID(id.Node), io.Discard
	recovery, err := dir.describe(config)
	if err != nil {
		return recovery, err
	}
	recovery.Self.Address = cmp.Or(address, recovery.Self.Address)
	if recovery.Self.Address == "" {
		return recovery, fmt.Errorf("node %s had been removed from its cluster, so its data is out of date; choose another survivor, or insist with --peer-address", id.Node)
	}
	if err := CheckAddress(recovery.Self.Address); err != nil || dryRun {
		return recovery, err
	}
	var fresh [8]byte
	rand.Read(fresh[:])
	id.Cluster, id.Founders = hex.EncodeToString(fresh[:]), nil
	// The id changes first: if the rest is interrupted, the node must not rejoin.
	if err := dir.saveIdentity(id); err != nil {
		return recovery, err
	}
	recovery.Cluster = id.Cluster
	_, transport := raft.NewInmemTransport("")
	state := newApplier(fsm.New(), func(error) {})
	alone := raft.Configuration{Servers: []raft.Server{{ID: config.LocalID, Address: raft.ServerAddress(recovery.Self.Address)}}}
	return recovery, raft.RecoverCluster(config, state, dir.store, dir.store, dir.snapshots, transport, alone)
}

func (d *DataDir) describe(config *raft.Config) (Recovery, error) {
	id := d.identity()
	recovery := Recovery{Self: Member{ID: id.Node}, Cluster: id.Cluster}
	snapshots, err := d.snapshots.List()
	if len(snapshots) > 0 {
		recovery.Term, recovery.Index = snapshots[0].Term, snapshots[0].Index
	}
	var last raft.Log
	if index, _ := d.store.LastIndex(); index > recovery.Index {
		err = errors.Join(err, d.store.GetLog(index, &last))
		recovery.Term, recovery.Index = last.Term, last.Index
	}
	if err != nil || recovery.Index == 0 {
		return recovery, cmp.Or(err, fmt.Errorf("%s holds no data; recover from a node that was a member", d.path))
	}
	_, transport := raft.NewInmemTransport("")
	probe := *config // GetConfiguration changes it.
	membership, err := raft.GetConfiguration(&probe, newApplier(fsm.New(), func(error) {}), d.store, d.store, d.snapshots, transport)
	for _, server := range membership.Servers {
		if server.ID == config.LocalID {
			recovery.Self = memberOf(server)
		}
	}
	return recovery, err
}
