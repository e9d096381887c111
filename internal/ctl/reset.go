package ctl

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/internal/files/offsetfile"
)

const (
	resetPath          = "/v1/offsets/reset"
	maxOffsetFileBytes = 8 << 20
)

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
	flags.StringVar(&request.Topic, "topic", "", "this topic only")
	flags.StringVar(&request.Broker, "broker", "", "this broker name only")
	flags.Int32SliceVar(&request.Queues, "queue", nil, "these queues of --topic only")
	flags.BoolVar(&request.BackOnly, "back-only", false, "leave a queue where it is rather than skip messages")
	flags.BoolVar(&to.earliest, "to-earliest", false, "to the start of each queue")
	flags.BoolVar(&to.latest, "to-latest", false, "to the end of each queue")
	flags.StringVar(&to.at, "to-time", "", "to a time, or to a duration ago")
	flags.Int64Var(&to.offset, "to-offset", 0, "to this offset")
	flags.Int64Var(&to.shift, "shift", 0, "by this many messages; negative replays them")
	flags.StringVar(&to.file, "from-file", "", "to the offsets in a CSV or JSON file with topic, queue and offset, and broker if there are several")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		request.Group, change.byBroker = args[0], request.Broker != ""
		if request.To, err = to.target(flags, request); err != nil {
			return err
		}
		return a.runChange(command.Context(), change, jsonChange(resetPath, &request, &request.ChangeOptions))
	}
	return command
}

func (f resetFlags) target(flags *pflag.FlagSet, request api.ResetRequest) (api.Target, error) {
	targets := []string{"to-earliest", "to-latest", "to-time", "to-offset", "shift", "from-file"}
	switch given := slices.DeleteFunc(slices.Clone(targets), func(name string) bool { return !flags.Changed(name) }); {
	case len(given) != 1:
		return api.Target{}, invalid("say where to with exactly one of --%s", strings.Join(targets, ", --"))
	case flags.Changed("to-time"):
		if ago, ok := parseAgo(f.at); ok {
			return api.Target{AgoMillis: new(ago.Milliseconds())}, nil
		}
		at, err := parseTime("--to-time", f.at, time.Now())
		return api.Target{Time: &at}, err
	case flags.Changed("to-offset"):
		return api.Target{Offset: &f.offset}, nil
	case flags.Changed("shift"):
		return api.Target{Shift: &f.shift}, nil
	case flags.Changed("from-file"):
		offsets, err := readOffsetFile(f.file, request.Group, request.Topic, request.Broker)
		return api.Target{Offsets: offsets}, err
	default:
		return api.Target{Earliest: f.earliest, Latest: f.latest}, nil
	}
}

// readOffsetFile refuses rows of another group rather than guess what they are for.
func readOffsetFile(path, group, topic, broker string) ([]api.QueueOffset, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, invalid("%v", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxOffsetFileBytes+1))
	if err != nil {
		return nil, invalid("%v", err)
	}
	if len(data) > maxOffsetFileBytes {
		return nil, invalid("%s is over the limit of %d bytes; `gantryctl import` takes larger tables", path, maxOffsetFileBytes)
	}
	rows, err := offsetfile.Read(path, data)
	if err != nil {
		return nil, invalid("%v", err)
	}
	offsets := make([]api.QueueOffset, len(rows))
	for i, row := range rows {
		if row.Group != "" && row.Group != group {
			return nil, invalid("%s has rows for group %q, but the group to reset is %s; remove those rows or the group column", path, row.Group, group)
		}
		if row.Topic == "" && topic == "" {
			return nil, invalid("%s names no topic; add a topic column, or pass --topic", path)
		}
		offsets[i] = api.QueueOffset{Queue: api.Queue{Broker: cmp.Or(row.Broker, broker), Topic: row.Topic, ID: row.Queue}, Offset: row.Offset}
	}
	return offsets, nil
}
