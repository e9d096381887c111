package ctl

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/cluster"
)

const recoverHelp = `Makes one stopped node the only member of a new cluster, after the quorum is lost for good.
Run it on that node's machine, as the user that owns its data directory.

Writes that only the lost nodes held are gone. If several nodes survive, compare them
with --dry-run and recover the one with the highest term, then the highest index.
Start it as before, then empty the others and bring them in with "member add".`

func (a *app) recoverCommand() *cobra.Command {
	var dir, address string
	var dryRun, yes bool
	command := &cobra.Command{
		Use: "recover --data-dir DIR", Short: "Go on from one survivor, offline", Long: recoverHelp, Args: cobra.NoArgs,
		Example: "  gantryctl cluster recover --data-dir /var/lib/gantry --dry-run\n  gantryctl cluster recover --data-dir /var/lib/gantry --yes",
		RunE: func(command *cobra.Command, _ []string) error {
			found, err := cluster.Recover(dir, address, true)
			if err != nil {
				return err
			}
			if !dryRun && !yes {
				if !a.hasTerminal() {
					return invalid("nothing was changed: there is no terminal to ask on, so pass --yes or --dry-run")
				}
				question := fmt.Sprintf("Cut node %s off from cluster %s for good, at term %d and index %d?", found.Self.ID, found.Cluster, found.Term, found.Index)
				if err := a.confirm(command.Context(), question); err != nil {
					return err
				}
			}
			if !dryRun {
				if found, err = cluster.Recover(dir, address, false); err != nil {
					return err
				}
			}
			a.showRecovery(api.Recovery{
				Node: found.Self.ID, PeerAddress: found.Self.Address, Cluster: found.Cluster, Term: found.Term, Index: found.Index, Applied: !dryRun,
			})
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&dir, "data-dir", "", "the survivor's data directory")
	flags.StringVar(&address, "peer-address", "", "its peer address from now on (default: the present one)")
	flags.BoolVar(&dryRun, "dry-run", false, "show how far its log reaches and change nothing")
	flags.BoolVarP(&yes, "yes", "y", false, "recover without asking")
	_ = command.MarkFlagRequired("data-dir")
	return offline(command)
}

func (a *app) showRecovery(r api.Recovery) {
	show(a, r, func() {
		a.say("The log of node %s reaches term %d, index %d.", r.Node, r.Term, r.Index)
		if r.Applied {
			a.say("It is now the only member of cluster %s, at %s. Start it, then add the others with `gantryctl member add`.", r.Cluster, r.PeerAddress)
		} else {
			a.say("Dry run: it still belongs to cluster %s.", r.Cluster)
		}
	})
}
