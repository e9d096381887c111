// Package ctl is gantryctl: one file per noun, each command a call to the HTTP API
// and a way to print its reply.
package ctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/ctl/localcluster"
	"github.com/gantrymq/gantry/internal/version"
)

// Exit codes, which scripts rely on.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitUnavailable = 3
	exitUnknown     = 4
	exitIncomplete  = 5
)

const rootHelp = `Operates a Gantry cluster through any of its nodes.

Exit codes:
  0  success
  1  refused, or not found
  2  bad arguments
  3  the cluster is unavailable, and nothing was changed
  4  the change may or may not have been applied
  5  the answer is partial, or shows something unhealthy`

// Streams are a process's standard streams.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// app is what all commands share.
type app struct {
	Streams
	commandLine []string
	endpoints   string
	output      string
	timeout     time.Duration
	access      accessFlags
	client      *client
	// running is set once the arguments have been accepted.
	running bool
}

// incompleteError is a reply that was printed, but is not all that it should be.
type incompleteError string

func (e incompleteError) Error() string { return string(e) }

// Run runs gantryctl and returns its exit code.
func Run(ctx context.Context, args []string, streams Streams) int {
	a := &app{Streams: streams, commandLine: args}
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(a.Err, "gantryctl:", printableLines(err.Error()))
	if !a.running {
		fmt.Fprintf(a.Err, "Run '%s --help' for usage.\n", command.CommandPath())
		return exitUsage
	}
	return exitCode(err)
}

func exitCode(err error) int {
	if _, ok := errors.AsType[incompleteError](err); ok {
		return exitIncomplete
	}
	if _, ok := errors.AsType[*fsm.InvalidError](err); ok {
		return exitUsage
	}
	failure, ok := errors.AsType[*api.Error](err)
	if !ok {
		return exitFailure
	}
	switch failure.Code {
	case api.CodeInvalid:
		return exitUsage
	case api.CodeUnavailable:
		return exitUnavailable
	case api.CodeOutcomeUnknown:
		return exitUnknown
	default:
		return exitFailure
	}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use: "gantryctl", Long: rootHelp, Version: version.WithCommit(),
		SilenceUsage: true, SuggestionsMinimumDistance: 2, SilenceErrors: true,
		PersistentPreRunE: a.prepare,
		RunE:              func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	root.SetVersionTemplate("gantryctl {{.Version}}\n")
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	flags := root.PersistentFlags()
	endpoints := cmp.Or(os.Getenv("GANTRY_ENDPOINTS"), strings.Join(localcluster.Endpoints(localcluster.DefaultBasePort), ","))
	flags.StringVar(&a.endpoints, "endpoints", endpoints, "node URLs between commas or semicolons, tried in turn; also GANTRY_ENDPOINTS")
	a.access.add(flags)
	flags.StringVarP(&a.output, "output", "o", "table", "table or json")
	flags.DurationVar(&a.timeout, "timeout", 0, "how long to wait for one node's answer (default: as long as the operation may take)")
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"table", "json"}, cobra.ShellCompDirectiveNoFileComp))
	root.AddCommand(a.clusterCommand(), a.memberCommand(), a.topicCommand(), a.groupCommand(), a.offsetCommand(),
		a.messageCommand(), a.deadLetterCommand(), a.jobCommand(),
		a.brokerCommand(), a.driftCommand(), a.historyCommand(), a.undoCommand(), a.importCommand(), a.exportCommand(),
		a.backupCommand(), a.certsCommand(), a.localCommand())
	a.refine(root)
	return root
}

const offlineMark = "offline"

// offline marks a command that asks no node. It then works before the files that
// GANTRY_CA_FILE and GANTRY_CREDENTIALS name exist.
func offline(command *cobra.Command) *cobra.Command {
	command.Annotations = map[string]string{offlineMark: "true"}
	return command
}

func (a *app) prepare(command *cobra.Command, args []string) (err error) {
	if a.output != "table" && a.output != "json" {
		return fmt.Errorf("--output is %q; it must be table or json", a.output)
	}
	if command.Name() != cobra.ShellCompRequestCmd {
		if err := cmp.Or(checkNothingEmpty(args), checkFlags(command.Flags(), a.commandLine), command.ValidateRequiredFlags()); err != nil {
			return err
		}
	}
	if command.Annotations[offlineMark] == "" {
		a.client, err = newClient(a.endpoints, a.timeout, a.access)
	}
	a.running = err == nil
	return err
}

func invalid(format string, args ...any) error {
	return &api.Error{Code: api.CodeInvalid, Message: fmt.Sprintf(format, args...)}
}
