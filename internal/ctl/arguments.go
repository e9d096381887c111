package ctl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// noun returns a command that only holds others, and refuses a misspelt one.
func noun(name, short string, verbs ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: name, Short: short, SuggestionsMinimumDistance: 2,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(verbs...)
	return command
}

// refine gives a command and those below it what all have in common.
func (a *app) refine(command *cobra.Command) {
	command.Args = explainingArguments(command.Args)
	command.Flags().VisitAll(readAsTyped)
	command.PersistentFlags().VisitAll(readAsTyped)
	a.addCompletions(command)
	for _, child := range command.Commands() {
		a.refine(child)
	}
}

func explainingArguments(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case command.HasSubCommands() && len(args) > 0:
			hint := ""
			if suggestions := command.SuggestionsFor(args[0]); len(suggestions) > 0 {
				hint = "; did you mean " + strings.Join(suggestions, " or ") + "?"
			}
			return fmt.Errorf("unknown command %q for %q%s", args[0], command.CommandPath(), hint)
		case check != nil && check(command, args) != nil:
			return fmt.Errorf("got %s; the usage is: %s", count(len(args), "argument"), command.UseLine())
		default:
			return nil
		}
	}
}

// checkNothingEmpty catches an unset shell variable.
func checkNothingEmpty(args []string) error {
	if i := slices.Index(args, ""); i >= 0 {
		return fmt.Errorf("argument %d is empty", i+1)
	}
	return nil
}
