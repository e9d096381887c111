package ctl

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

const completionTimeout = 2 * time.Second

// addCompletions completes the arguments that a command's usage line names, and the
// flags --broker, --group and --topic, from the cluster.
func (a *app) addCompletions(command *cobra.Command) {
	for _, name := range []string{"broker", "group", "topic"} {
		// This fails only for a command without the flag.
		_ = command.RegisterFlagCompletionFunc(name, func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
			return a.complete(command, strings.ToUpper(name))
		})
	}
	if command.HasSubCommands() {
		return
	}
	placeholders := strings.Fields(command.Use)[1:]
	command.ValidArgsFunction = func(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(placeholders) > 0 && (placeholders[0] == "FILE" || placeholders[0] == "PATH...") {
			return nil, cobra.ShellCompDirectiveDefault
		}
		if len(args) >= len(placeholders) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return a.complete(command, strings.Trim(placeholders[len(args)], "[]"))
	}
}

// complete offers nothing if the cluster does not answer at once.
func (a *app) complete(command *cobra.Command, placeholder string) (names []string, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	client, err := newClient(a.endpoints, a.timeout, a.access)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	switch placeholder {
	case "GROUP", "SOURCE", "TARGET":
		reply, _ := get[api.Groups](ctx, client, "/v1/groups")
		for _, group := range reply.Groups {
			names = append(names, printable(group.Name))
		}
	case "TOPIC":
		reply, _ := get[api.Topics](ctx, client, "/v1/topics")
		for _, topic := range reply.Topics {
			names = append(names, printable(topic.Name))
		}
		names = slices.Compact(names) // A topic is listed once for each broker name.
	case "BROKER":
		reply, _ := get[api.Brokers](ctx, client, "/v1/brokers")
		for _, broker := range reply.Brokers {
			names = append(names, printable(broker.Name))
		}
	case "NODE":
		reply, _ := get[api.Cluster](ctx, client, "/v1/cluster")
		for _, node := range reply.Nodes {
			names = append(names, node.ID)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
