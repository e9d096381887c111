package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/internal/ctl"
	"github.com/gantrymq/gantry/internal/ctl/localcluster"
)

// stuckSeconds is how long billing has been stuck when the tour begins, and so what its doctor is told to look for.
const stuckSeconds = 10

// startShop returns once each group is in the trouble that the tour is about. java/Shop.java has the applications.
func (d demo) startShop(ctx context.Context, keep func(localcluster.Process)) error {
	commands := []string{"topic create orders --queues 4"}
	for _, group := range []string{"billing", "mail", "shipping"} {
		commands = append(commands, "group create "+group, "offset set "+group+" orders 0")
	}
	for i, command := range append(commands, "group pause shipping-v2 --like shipping") {
		if err := await(ctx, fmt.Sprintf("`gantryctl %s` has not succeeded", command), func() error {
			_, err := d.gantryctl(ctx, fmt.Sprint(command, " --yes --request-id demo-", i))
			return err
		}); err != nil {
			return err
		}
	}
	shop := d.java("shop", "Shop", localcluster.NameServers(d.basePort), filepath.Join(d.dir, "orders"))
	keep(shop)
	return await(ctx, "the applications have not started", func() error {
		var list api.Groups
		output, err := d.gantryctl(ctx, "group list --output json")
		if err := errors.Join(err, json.Unmarshal([]byte(output), &list)); err != nil {
			return err
		}
		if slices.ContainsFunc(list.Groups, func(g api.GroupSummary) bool { return !isReady(g) }) {
			return fmt.Errorf("see %s", shop.Log())
		}
		// An orderly consumer may wait 20 s for its locks, so an old message does not prove that it is stuck.
		if output, _ := d.gantryctl(ctx, fmt.Sprintf("group doctor billing --blocked-after %ds", stuckSeconds)); !strings.Contains(output, "[blocked]") {
			return fmt.Errorf("billing is not blocked; see %s", shop.Log())
		}
		return nil
	})
}

func isReady(g api.GroupSummary) bool {
	switch g.Name {
	case "billing":
		return g.Members > 0 && g.LagSeconds != nil && *g.LagSeconds > stuckSeconds
	case "mail":
		return g.DeadLetters != nil && *g.DeadLetters > 0
	default:
		return g.Members > 0
	}
}

func (d demo) gantryctl(ctx context.Context, command string) (string, error) {
	var output, failure strings.Builder
	args := append(strings.Fields(command), "--endpoints", strings.Join(localcluster.Endpoints(d.basePort), ","))
	if ctl.Run(ctx, args, ctl.Streams{In: strings.NewReader(""), Out: &output, Err: &failure}) != 0 {
		return output.String(), errors.New(strings.TrimSpace(failure.String()))
	}
	return output.String(), nil
}
