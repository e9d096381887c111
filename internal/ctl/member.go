package ctl

import (
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

func (a *app) memberCommand() *cobra.Command {
	return noun("member", "Add, remove, replace and drain nodes",
		a.memberAddCommand(), a.memberRemoveCommand(), a.memberReplaceCommand(), a.memberDrainCommand())
}

func (a *app) memberAddCommand() *cobra.Command {
	return &cobra.Command{
		Use: "add NODE PEER-ADDRESS", Short: "Add a node, as a learner until it has caught up", Args: cobra.ExactArgs(2),
		Long: "Adds a node as a learner; the leader makes it a voter once it has caught up.\n" +
			"Start the node first, with an empty data directory and --peers naming the members and itself.",
		Example: "  gantryctl member add n4 10.0.0.4:9877",
		RunE: func(command *cobra.Command, args []string) error {
			return a.showMembership(post[api.Membership](command.Context(), a.client, "/v1/members", api.NewMember{ID: args[0], PeerAddress: args[1]}))
		},
	}
}

func (a *app) memberRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "remove NODE", Short: "Remove a node for good", Args: cobra.ExactArgs(1),
		Long:    "Removes a node, unless the others would be left without a quorum. The node then exits.",
		Example: "  gantryctl member remove n4",
		RunE: func(command *cobra.Command, args []string) error {
			return a.showMembership(remove[api.Membership](command.Context(), a.client, "/v1/members/"+url.PathEscape(args[0])))
		},
	}
}

func (a *app) memberReplaceCommand() *cobra.Command {
	var request api.NewMember
	command := &cobra.Command{
		Use: "replace NODE", Short: "Put a new node in the place of a dead or wiped one", Args: cobra.ExactArgs(1),
		Long:    "Puts a new node in the place of a dead or wiped one.\nStart it first, with the same id and an empty data directory.",
		Example: "  gantryctl member replace n3\n  gantryctl member replace n3 --peer-address 10.0.0.9:9877",
		RunE: func(command *cobra.Command, args []string) error {
			request.ID = args[0]
			return a.showMembership(post[api.Membership](command.Context(), a.client, "/v1/members/replace", request))
		},
	}
	command.Flags().StringVar(&request.PeerAddress, "peer-address", "", "the new node's peer address, if it differs from the old one's")
	return command
}

func (a *app) memberDrainCommand() *cobra.Command {
	var wait time.Duration
	command := &cobra.Command{
		Use: "drain NODE", Short: "Take a node out of the routes, then stop it", Args: cobra.ExactArgs(1),
		Long: "Takes a node out of the routes and returns. The node serves on while clients notice, then exits.\n" +
			"It stays a member, and rejoins the routes when it is started again.",
		Example: "  gantryctl member drain n2",
		RunE: func(command *cobra.Command, args []string) error {
			request := api.DrainRequest{ID: args[0], WaitMillis: new(wait.Milliseconds())}
			return a.showMembership(post[api.Membership](command.Context(), a.client, "/v1/members/drain", request))
		},
	}
	command.Flags().DurationVar(&wait, "wait", 35*time.Second, "how long the node serves on; clients refresh routes every 30s")
	return command
}

func (a *app) showMembership(m api.Membership, err error) error {
	if err != nil {
		return err
	}
	show(a, m, func() {
		a.say("%s %s", m.ID, map[api.MemberState]string{
			api.MemberVoter:    "has caught up and is a voter.",
			api.MemberLearner:  "is a learner, and becomes a voter once it has caught up.",
			api.MemberDraining: "is out of the routes, and exits when its wait is over.",
			api.MemberRemoved:  "was removed. Its data directory is no longer of use.",
		}[m.State])
	})
	return nil
}
