package ctl

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/ctl/localcluster"
)

func (a *app) localCommand() *cobra.Command {
	cfg := localcluster.Config{Out: a.Out}
	cfg.Ready = func(context.Context) error {
		localcluster.Announce(cfg)
		return nil
	}
	command := &cobra.Command{
		Use: "local", Short: "Run three nodes on this machine until Ctrl-C", Args: cobra.NoArgs,
		Example: "  gantryctl local\n  gantryctl local --dir /tmp/gantry --base-port 19876",
		RunE:    func(command *cobra.Command, _ []string) error { return localcluster.Run(command.Context(), cfg) },
	}
	command.Flags().StringVar(&cfg.Dir, "dir", "data", "directory for the nodes' data, logs and process ids")
	command.Flags().IntVar(&cfg.BasePort, "base-port", localcluster.DefaultBasePort, "first port; each node takes three, starting ten after the last node's")
	return offline(command)
}
