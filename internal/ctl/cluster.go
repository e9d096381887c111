package ctl

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

func (a *app) clusterCommand() *cobra.Command {
	return noun("cluster", "Inspect the cluster, move its leader, or recover it",
		a.clusterStatusCommand(), a.clusterLeaderCommand(), a.moveLeaderCommand(), a.recoverCommand())
}

func (a *app) clusterStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Show each node's role, progress and state hash", Args: cobra.NoArgs,
		Long:    "Shows each node's role, progress and state hash. Exits with 5 if the cluster is unhealthy.",
		Example: "  gantryctl cluster status\n  gantryctl cluster status -o json | jq -r .leader",
		RunE: func(command *cobra.Command, _ []string) error {
			status, err := get[api.Cluster](command.Context(), a.client, "/v1/cluster?hash=true")
			if err != nil {
				return err
			}
			show(a, status, func() { a.printNodes(status.Nodes) })
			if !status.Healthy {
				return incompleteError("the cluster is unhealthy:\n  " + strings.Join(status.Problems, "\n  "))
			}
			return nil
		},
	}
}

func (a *app) clusterLeaderCommand() *cobra.Command {
	return &cobra.Command{
		Use: "leader", Short: "Print the leader's id", Args: cobra.NoArgs, Example: "  gantryctl cluster leader",
		RunE: func(command *cobra.Command, _ []string) error {
			leader, err := get[api.Leader](command.Context(), a.client, "/v1/cluster/leader")
			if err == nil {
				show(a, leader, func() { a.say("%s", leader.ID) })
			}
			return err
		},
	}
}

func (a *app) moveLeaderCommand() *cobra.Command {
	return &cobra.Command{
		Use: "move-leader [NODE]", Short: "Hand leadership to a node, or to any other", Args: cobra.MaximumNArgs(1),
		Example: "  gantryctl cluster move-leader n2",
		RunE: func(command *cobra.Command, args []string) error {
			leader, err := post[api.Leader](command.Context(), a.client, "/v1/cluster/leader", api.Leader{ID: strings.Join(args, "")})
			if err == nil {
				show(a, leader, func() { a.say("%s is the leader.", leader.ID) })
			}
			return err
		},
	}
}

func (a *app) printNodes(nodes []api.Node) {
	t := a.newTable("NODE", "ROLE", "TERM", "APPLIED", "LAG", "STATE HASH", "VERSION", "CLIENTS", "HTTP", "PEER", "MODE")
	for _, n := range nodes {
		if n.Draining {
			n.Role += ",draining"
		}
		if n.Error != "" {
			t.row(n.ID, n.Role, "", "", "", "", "", "", "", n.PeerAddress, "")
		} else {
			t.row(n.ID, n.Role, n.Term, n.AppliedIndex, n.Lag, n.StateHash, n.Version, n.ClientAddress, n.HTTPAddress, n.PeerAddress, n.Mode)
		}
	}
	t.print()
}
