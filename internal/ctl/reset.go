package ctl

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/internal/files/offsetfile"
)

const resetPath = "/v1/offsets/reset"

// resetFlags say where a reset goes.
type resetFlags struct {
	earliest, latest bool
	at, file         string
	offset, shift    int64
}

func (a *app) offsetResetCommand() *cobra.Command {
	var request api.ResetRequest
	var to resetFlags
	command := &cobra.Command{
		Use: "reset GROUP", Short: "Move a group, online or not, to another position", Args: cobra.ExactArgs(1),
		Long: "Moves a group on every topic where it has offsets, or on --topic or --broker, or on some of its queues.\nWrite a time as " + timeForms + ".",
		Example: "  gantryctl offset reset billing --to-earliest --dry-run\n" +
			"  gantryctl offset reset billing --topic orders --queue 0,1 --shift -100\n" +
			"  gantryctl offset reset billing --from-file offsets.csv --yes",
	}
	change, flags := addChangeFlags(command), command.Flags()
	topics := addTopicsFlag(flags)
	flags.StringVar(&request.Broker, "broker", "", "this broker name only")
	flags.Int32SliceVar(&request.Queues, "queue", nil, "these queues of --topic only, such as 0,1 or 0-3")
	flags.BoolVar(&request.BackOnly, "back-only", false, "leave a queue where it is rather than skip messages")
	flags.BoolVar(&to.earliest, "to-earliest", false, "to the start of each queue")
	flags.BoolVar(&to.latest, "to-latest", false, "to the end of each queue")
	flags.StringVar(&to.at, "to-time", "", "to a time, or to a duration ago")
	flags.Int64Var(&to.offset, "to-offset", 0, "to this offset")
	flags.Int64Var(&to.shift, "shift", 0, "by this many messages; negative replays them")
	flags.StringVar(&to.file, "from-file", "", "to the offsets in a CSV or JSON list, a saved table, or a client's offsets.json")
	command.RunE = func(command *cobra.Command, args []string) error {
		request.Group, change.byBroker = args[0], request.Broker != ""
		request.Topic, request.Topics = topics.fields()
		if err := a.aim(&request, to, flags); err != nil {
			return err
		}
		return a.runChange(command.Context(), change, jsonChange(resetPath, &request, &request.ChangeOptions))
	}
	return command
}

// aim fills in where a reset goes.
func (a *app) aim(request *api.ResetRequest, f resetFlags, flags *pflag.FlagSet) error {
	targets := []string{"to-earliest", "to-latest", "to-time", "to-offset", "shift", "from-file"}
	switch given := slices.DeleteFunc(slices.Clone(targets), func(name string) bool { return !flags.Changed(name) }); {
	case len(given) != 1:
		return invalid("say where to with exactly one of --%s", strings.Join(targets, ", --"))
	case flags.Changed("to-time"):
		at, agoMillis, err := a.readTime("--to-time", f.at)
		if request.To.AgoMillis = agoMillis; agoMillis == nil {
			request.To.Time = &at
		}
		return err
	case flags.Changed("to-offset"):
		request.To.Offset = &f.offset
	case flags.Changed("shift"):
		request.To.Shift = &f.shift
	case flags.Changed("from-file"):
		return aimAtFile(request, f.file)
	default:
		request.To.Earliest, request.To.Latest = f.earliest, f.latest
	}
	return nil
}

func aimAtFile(request *api.ResetRequest, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return invalid("%v", err)
	}
	defer file.Close()
	list, err := offsetfile.ReadFor(request.Group, path, file)
	if err != nil {
		return invalid("%v", err)
	}
	if list.Offsets[0].Topic == "" && request.Topic == "" {
		return invalid("%s names no topic; add a topic column, or pass one --topic", path)
	}
	for i, o := range list.Offsets {
		list.Offsets[i].Broker = cmp.Or(o.Broker, request.Broker)
	}
	request.To.Offsets, request.Saved = list.Offsets, list.Saved
	return nil
}
