package admin

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/backup"
)

// Backup captures every acknowledged write, and returns a function that writes the
// file. Commits carry on meanwhile.
func (s *Service) Backup(ctx context.Context) (func(io.Writer) error, error) {
	state, err := s.viewForChange(ctx)
	origin := backup.Origin{Cluster: s.node.ClusterID(), Node: s.node.Self().ID, Version: s.cfg.Version, Time: time.Now().UTC()}
	return func(out io.Writer) error { return backup.Write(out, origin, state) }, err
}

// RestoreBackup verifies a backup in full, then makes the topics, groups, offsets and
// settings exactly its own, as one change that can be undone.
func (s *Service) RestoreBackup(ctx context.Context, by Actor, options api.ChangeOptions, file io.Reader) (api.Change, error) {
	contents, snapshot, err := backup.Read(file)
	if err != nil {
		return api.Change{}, err
	}
	return s.carryOut(ctx, move{options: options, subject: subjectOf(contents), local: true, prepare: func(*fsm.State) (prepared, error) {
		return prepared{
			note: fmt.Sprintf("backup of cluster %s from %s", contents.Cluster, contents.Time.Format(time.RFC3339)),
			edit: loading(by, fsm.ChangeBackup, snapshot),
			explain: func(reply *api.Change) {
				if s.attached != nil {
					reply.Warnings = append(reply.Warnings, "this changes only Gantry's copy and moves no consumer. It puts the brokers on hold: "+
						"Gantry writes nothing to them, and refuses other changes and undo, until `gantryctl drift` has been repaired or accepted")
				}
			},
		}, nil
	}})
}

func loading(by Actor, kind fsm.ChangeKind, tables []byte) func(fsm.ChangeOptions) fsm.Edit {
	return func(options fsm.ChangeOptions) fsm.Edit {
		return fsm.Load{Audit: by.audit(), Options: options, Kind: kind, Tables: tables}
	}
}
