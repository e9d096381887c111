package ctl

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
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
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if strings.Contains(flag.Value.Type(), "int") {
			flag.Value = decimal{flag.Value}
		}
	})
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

// checkNothingEmpty catches an unset shell variable. Taken as "not given", it would
// widen a change to every topic, or switch a plan's check off.
func checkNothingEmpty(command *cobra.Command, args []string) (err error) {
	if command.Name() == cobra.ShellCompRequestCmd {
		return nil
	}
	if i := slices.Index(args, ""); i >= 0 {
		return fmt.Errorf("argument %d is empty", i+1)
	}
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" {
			err = fmt.Errorf("--%s is empty", flag.Name)
		}
	})
	return err
}

// decimal keeps pflag from reading 010 as 8.
type decimal struct{ pflag.Value }

func (d decimal) Set(text string) error {
	if strings.Trim(text, "0123456789+-,") != "" {
		return fmt.Errorf("%q is not a decimal number", text)
	}
	return d.Value.Set(regexp.MustCompile(`\b0+(\d)`).ReplaceAllString(text, "$1"))
}
