package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

// Snapshot is the state at one moment, and where it was taken.
type Snapshot struct {
	State                  *fsm.State
	Cluster, Node, Version string
}

// Backup captures every acknowledged write. Commits carry on while it is written out.
func (s *Service) Backup(ctx context.Context) (Snapshot, error) {
	state, err := s.viewForChange(ctx)
	return Snapshot{State: state, Cluster: s.node.ClusterID(), Node: s.node.Self().ID, Version: s.cfg.Version}, err
}

// RestoreBackup makes the topics, groups, offsets and settings exactly those of a backup's
// snapshot, as one change that can be undone.
func (s *Service) RestoreBackup(ctx context.Context, by Actor, options api.ChangeOptions, contents api.Backup, snapshot []byte) (api.Change, error) {
	hold := s.brokers.HoldAfterRestore()
	return s.carryOut(ctx, move{options: options, subject: subjectOf(contents), local: hold != "", prepare: func(*fsm.State) (prepared, error) {
		return prepared{
			note: fmt.Sprintf("backup of cluster %s from %s", contents.Cluster, contents.Time.Format(time.RFC3339)),
			edit: loading(by, fsm.ChangeBackup, snapshot),
			explain: func(reply *api.Change) {
				if hold != "" {
					reply.Warnings = append(reply.Warnings, hold)
				}
			},
		}, nil
	}})
}

func loading(by Actor, kind fsm.ChangeKind, tables []byte) func(fsm.ChangeOptions) fsm.Edit {
	return func(options fsm.ChangeOptions) fsm.Edit {
		return fsm.Load{Audit: by.Audit(), Options: options, Kind: kind, Tables: tables}
	}
}
