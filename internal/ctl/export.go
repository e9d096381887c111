package ctl

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/internal/atomicfile"
)

func (a *app) exportCommand() *cobra.Command {
	var dir string
	var force bool
	command := &cobra.Command{
		Use: "export --dir DIR", Short: "Write the three files from which a broker starts", Args: cobra.NoArgs,
		Long:    "Writes consumerOffset.json, topics.json and subscriptionGroup.json, as of one moment.\nPut them in a stopped broker's store/config folder, or keep them in git.",
		Example: "  gantryctl export --dir config\n  gantryctl export --dir config-b --broker broker-b\n  gantryctl export --dir rocketmq --all-brokers --only topics,groups --force",
	}
	scope := addScopeFlags(command.Flags())
	command.Flags().StringVar(&dir, "dir", "", "the folder to write to")
	command.Flags().BoolVar(&force, "force", false, "replace files that are there")
	_ = command.MarkFlagRequired("dir")
	command.RunE = func(command *cobra.Command, _ []string) error {
		query, err := scope.query()
		if err != nil {
			return err
		}
		export, err := getWithin[api.Export](command.Context(), a.client, "/v1/export"+queryOf(query), bulkTimeout)
		if err != nil {
			return err
		}
		paths, err := writeExport(dir, export, force)
		if err == nil {
			a.showWritten(paths)
		}
		return err
	}
	return command
}

type writtenFiles struct {
	Files []string `json:"files"`
}

func (a *app) showWritten(paths []string) {
	show(a, writtenFiles{Files: paths}, func() {
		for _, path := range paths {
			a.say("Wrote %s", path)
		}
	})
}

// checkWritable refuses to replace a file unless told to.
func checkWritable(path string, force bool) error {
	switch info, err := os.Lstat(path); {
	case err == nil && info.IsDir():
		return fmt.Errorf("%s is a directory, so nothing was written", path)
	case err == nil && !force:
		return fmt.Errorf("%s is in the way, so nothing was written; pass --force to replace it", path)
	default:
		return nil
	}
}

func writeExport(dir string, export api.Export, force bool) (paths []string, _ error) {
	for _, file := range export.Files {
		if strings.ContainsAny(file.Broker, `/\`) || strings.HasPrefix(file.Broker, ".") {
			return nil, fmt.Errorf("the broker name %q cannot be a folder's, so nothing was written; export each name with --broker", file.Broker)
		}
		path := filepath.Join(dir, file.Broker, filepath.Base(file.Name))
		if err := checkWritable(path, force); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	for i, file := range export.Files {
		if err := os.MkdirAll(filepath.Dir(paths[i]), 0o755); err != nil {
			return nil, err
		}
		// A broker runs as another user, and starts empty if it cannot read them.
		if err := atomicfile.WriteBytes(paths[i], []byte(file.Content), 0o644); err != nil {
			return nil, err
		}
	}
	return paths, nil
}
