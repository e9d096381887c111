package ctl

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

// startPatience is how long a handover is followed after it would have rolled back.
const startPatience = 30 * time.Second

func (a *app) groupPauseCommand() *cobra.Command {
	var request api.PauseRequest
	var length time.Duration
	command := &cobra.Command{
		Use: "pause GROUP", Short: "Stop a group from fetching messages", Args: cobra.ExactArgs(1),
		Long:    "Stops a group on every broker name. Its clients stay connected, and finish what they hold.",
		Example: "  gantryctl group pause billing --for 30m\n  gantryctl group pause billing-v2 --like billing",
	}
	change, flags := addPlanFlags(command), command.Flags()
	flags.DurationVar(&length, "for", 0, "resume by itself after so long, such as 30m or 2d (default: never)")
	flags.StringVar(&request.Like, "like", "", "create the group, paused, with this group's settings and offsets")
	command.RunE = func(command *cobra.Command, args []string) error {
		if request.Group = args[0]; flags.Changed("for") {
			if length < time.Second || length > 365*24*time.Hour {
				return invalid("--for is %s; it must be from 1s to 365d", length)
			}
			request.ForMillis = new(length.Milliseconds())
		}
		return a.runChange(command.Context(), change, jsonChange("/v1/groups/pause", &request, &request.ChangeOptions))
	}
	return command
}

func (a *app) groupResumeCommand() *cobra.Command {
	var request api.ResumeRequest
	command := &cobra.Command{Use: "resume GROUP", Short: "Let a paused group go on", Args: cobra.ExactArgs(1), Example: "  gantryctl group resume billing"}
	change := addPlanFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		request.Group = args[0]
		return a.runChange(command.Context(), change, jsonChange("/v1/groups/resume", &request, &request.ChangeOptions))
	}
	return command
}

func (a *app) groupHandoverCommand() *cobra.Command {
	var request api.HandoverRequest
	var giveUp time.Duration
	var detach bool
	command := &cobra.Command{
		Use: "handover OLD NEW", Short: "Stop one group, and let another go on from exactly there", Args: cobra.ExactArgs(2),
		Long: "Pauses OLD, waits until its clients hold nothing and have committed, clones it, and lets NEW consume. It returns then,\n" +
			"and the job goes on to forward OLD's retries. If OLD does not stand still in time, it is resumed, and the exit code is 5.",
		Example: "  gantryctl group handover billing billing-v2 --dry-run\n  gantryctl group handover billing billing-v2 --yes",
	}
	change, flags := addPlanFlags(command), command.Flags()
	flags.DurationVar(&giveUp, "give-up-after", time.Minute, "how long OLD may be paused before the job rolls back, up to 1h")
	flags.BoolVar(&request.OffsetsOnly, "offsets-only", false, "leave OLD's unfinished retries behind")
	flags.BoolVar(&detach, "detach", false, "return once the job has started")
	command.RunE = func(command *cobra.Command, args []string) error {
		if giveUp < time.Second || giveUp > time.Hour {
			return invalid("--give-up-after is %s; it must be from 1s to 1h", giveUp)
		}
		request.Source, request.Target, request.GiveUpMillis = args[0], args[1], new(giveUp.Milliseconds())
		if !detach {
			change.follow = func(ctx context.Context, job *api.Job) { a.followHandover(ctx, job, giveUp+startPatience) }
		}
		done, err := a.makeChange(command.Context(), change, jsonChange("/v1/groups/handover", &request, &request.ChangeOptions))
		if err != nil || !done.Applied || detach || done.Job == nil || done.Job.HandedOver() {
			return err
		}
		return outcomeOf(*done.Job)
	}
	return command
}

// followHandover says on standard error what the job waits for, until the target may consume.
func (a *app) followHandover(ctx context.Context, job *api.Job, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	printed := time.Now()
	a.awaitJob(ctx, job, func() {
		if job.HandedOver() {
			cancel()
		} else if job.Problem != "" && job.Active() && time.Since(printed) > progressLineInterval {
			printed = time.Now()
			a.toStderr().say("Job %d is %s: %s.", job.ID, job.Stage, job.Problem)
		}
	})
}

func (a *app) printHandover(j api.Job) {
	switch {
	case j.HandedOver():
		a.say("Group %s may consume, after a pause of %.1f s. Group %s stays paused; `gantryctl group handover %s %s` goes back.", j.Target, *j.PauseSeconds, j.Group, j.Target, j.Group)
	case j.Stage == "rolling-back":
		a.say("It was rolled back: group %s goes on as before.", j.Group)
	default:
		a.say("It is %s.", j.Stage)
	}
}

// pauseText is blank for a group that is not paused.
func pauseText(p *api.Pause) string {
	switch {
	case p == nil:
		return ""
	case p.HandedOverTo != "":
		return "paused, handed over to " + p.HandedOverTo
	case !p.Until.IsZero():
		return fmt.Sprint("paused until ", p.Until.Local().Format(time.RFC3339))
	default:
		return "paused"
	}
}
