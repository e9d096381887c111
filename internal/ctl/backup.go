package ctl

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/internal/atomicfile"
	"github.com/gantrymq/gantry/internal/files/backup"
)

func (a *app) backupCommand() *cobra.Command {
	return noun("backup", "Save, inspect and restore backups", a.backupSaveCommand(), a.backupInspectCommand(), a.backupRestoreCommand())
}

// readBackup verifies a backup, and returns what it holds and its bytes.
func readBackup(in io.Reader) (api.Backup, []byte, error) {
	var data bytes.Buffer
	contents, _, err := backup.Read(io.TeeReader(in, &data))
	return contents, data.Bytes(), err
}

func readBackupFile(path string) (api.Backup, []byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return api.Backup{}, nil, err
	}
	defer file.Close()
	contents, data, err := readBackup(file)
	if err != nil {
		return contents, nil, fmt.Errorf("%s: %s", path, err.Error()) // A bad file is a failure, not bad usage.
	}
	return contents, data, nil
}

func (a *app) backupSaveCommand() *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use: "save FILE", Short: "Save everything that has been acknowledged, while the cluster runs", Args: cobra.ExactArgs(1),
		Long:    "Saves a backup. With --force it replaces FILE, once the new backup has been verified.",
		Example: "  gantryctl backup save gantry.backup",
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkWritable(args[0], force); err != nil {
				return err
			}
			var contents api.Backup
			var data []byte
			err := a.client.do(command.Context(), exchange{method: http.MethodGet, path: "/v1/backup", timeout: bulkTimeout, read: func(body io.Reader) (err error) {
				contents, data, err = readBackup(body)
				return err
			}})
			if err == nil {
				err = atomicfile.WriteBytes(args[0], data, 0o600)
			}
			if err == nil {
				show(a, contents, func() { a.printBackup(args[0], contents) })
			}
			return err
		},
	}
	command.Flags().BoolVar(&force, "force", false, "replace FILE if it exists")
	return command
}

func (a *app) backupInspectCommand() *cobra.Command {
	return offline(&cobra.Command{
		Use: "inspect FILE", Short: "Verify a backup and say what it holds; needs no cluster", Args: cobra.ExactArgs(1),
		Example: "  gantryctl backup inspect gantry.backup",
		RunE: func(_ *cobra.Command, args []string) error {
			contents, _, err := readBackupFile(args[0])
			if err == nil {
				show(a, contents, func() { a.printBackup(args[0], contents) })
			}
			return err
		},
	})
}

func (a *app) printBackup(path string, b api.Backup) {
	a.say("%s is a whole backup of %d bytes.", path, b.Bytes)
	a.say("Made %s by node %s (%s) of cluster %s, at index %d with state hash %s.",
		b.Time.Local().Format(time.RFC3339), b.Node, b.Version, b.Cluster, b.Index, b.StateHash)
	a.say("It holds %s, %s, %s and %s.",
		count(b.Topics, "topic"), count(b.Groups, "configured group"), count(b.Offsets, "offset"), count(b.Changes, "recorded change"))
}

func (a *app) backupRestoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "restore FILE", Short: "Make a running cluster's topics, groups and offsets those of a backup", Args: cobra.ExactArgs(1),
		Long:    "Verifies a backup, then replaces all topics, groups, offsets and settings with its own, as one change that can be undone.",
		Example: "  gantryctl backup restore gantry.backup --dry-run\n  gantryctl backup restore gantry.backup --yes",
	}
	flags := addChangeFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		_, data, err := readBackupFile(args[0])
		if err != nil {
			return err
		}
		return a.runChange(command.Context(), flags, a.upload("/v1/backup/restore", nil, "application/octet-stream", data))
	}
	return command
}
