package ctl

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/internal/wait"
)

const (
	jobPollInterval = 300 * time.Millisecond
	// progressLineInterval is for a log, which cannot redraw a bar.
	progressLineInterval = 5 * time.Second
	// jobPatience is how long a job is followed while no node answers.
	jobPatience = time.Minute
	cancelWait  = 15 * time.Second
)

func (a *app) jobCommand() *cobra.Command {
	return noun("job", "Follow or cancel work that takes time, such as a redrive, a handover or a drain", a.jobListCommand(), a.jobShowCommand(), a.jobCancelCommand())
}

func jobPath(id uint64) string { return fmt.Sprint("/v1/jobs/", id) }

func parseJobID(text string) (uint64, error) {
	id, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, invalid("%q is not the number of a job; `gantryctl job list` lists them", text)
	}
	return id, nil
}

func (a *app) jobListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List jobs, newest first", Args: cobra.NoArgs, Example: "  gantryctl job list",
		RunE: func(command *cobra.Command, _ []string) error {
			reply, err := get[api.Jobs](command.Context(), a.client, "/v1/jobs")
			if err != nil {
				return err
			}
			show(a, reply, func() {
				if len(reply.Jobs) == 0 {
					a.say("There are no jobs.")
					return
				}
				t := a.newTable("ID", "STARTED", "WHO", "KIND", "STATE", "PROGRESS", "SENT", "WHAT")
				for _, j := range reply.Jobs {
					t.row(j.ID, j.Started.Local().Format(time.RFC3339), j.Actor, j.Kind, j.State, progressOf(j), j.Sent, j.Summary)
				}
				t.print()
			})
			return nil
		},
	}
}

func (a *app) jobShowCommand() *cobra.Command {
	var follow bool
	command := &cobra.Command{
		Use: "show ID", Short: "Show a job's progress", Args: cobra.ExactArgs(1), Example: "  gantryctl job show 12 --follow",
		RunE: func(command *cobra.Command, args []string) error {
			id, err := parseJobID(args[0])
			if err != nil {
				return err
			}
			job, err := get[api.Job](command.Context(), a.client, jobPath(id))
			if err != nil {
				return err
			}
			if follow {
				a.followJob(command.Context(), &job)
			}
			if show(a, job, func() { a.printJob(job) }); follow {
				return outcomeOf(job)
			}
			return nil
		},
	}
	command.Flags().BoolVar(&follow, "follow", false, "wait for its end, and exit with 0 only if it is done")
	return command
}

func (a *app) jobCancelCommand() *cobra.Command {
	return &cobra.Command{
		Use: "cancel ID", Short: "End a job; what it has done stays done", Args: cobra.ExactArgs(1), Example: "  gantryctl job cancel 12",
		RunE: func(command *cobra.Command, args []string) error {
			id, err := parseJobID(args[0])
			if err != nil {
				return err
			}
			job, err := post[api.Job](command.Context(), a.client, "/v1/jobs/cancel", api.CancelRequest{ID: id})
			if err != nil {
				return err
			}
			if !job.Active() && job.State != "cancelled" {
				a.toStderr().say("Job %d had ended already, so nothing was cancelled.", id)
			}
			ctx, cancel := context.WithTimeout(command.Context(), cancelWait)
			defer cancel()
			a.awaitJob(ctx, &job, func() {})
			show(a, job, func() { a.printJob(job) })
			return nil
		},
	}
}

// awaitJob keeps job up to date until it ends, ctx does, or no node has answered for jobPatience.
func (a *app) awaitJob(ctx context.Context, job *api.Job, updated func()) {
	for heard := time.Now(); job.Active() && time.Since(heard) < jobPatience && wait.Pause(ctx, jobPollInterval); {
		if now, err := get[api.Job](ctx, a.client, jobPath(job.ID)); err == nil {
			*job, heard = now, time.Now()
			updated()
		}
	}
}

// followJob draws on standard error.
func (a *app) followJob(ctx context.Context, job *api.Job) {
	file, isFile := a.Err.(*os.File)
	redraws := isFile && term.IsTerminal(int(file.Fd()))
	var printed, told time.Time
	var problem string
	a.awaitJob(ctx, job, func() {
		if redraws {
			fmt.Fprint(a.Err, "\r\x1b[K")
		}
		if job.Problem != problem && job.Problem != "" && job.Active() && time.Since(told) > progressLineInterval {
			problem, told = job.Problem, time.Now()
			a.toStderr().say("%s: %s", map[bool]string{false: "Trying again", true: "Waiting for"}[job.Reshapes()], problem)
		}
		if redraws {
			fmt.Fprint(a.Err, progressBar(*job))
		} else if !job.Reshapes() && (time.Since(printed) > progressLineInterval || !job.Active()) {
			printed = time.Now()
			fmt.Fprintln(a.Err, progressBar(*job))
		}
	})
	if redraws {
		fmt.Fprintln(a.Err)
	}
}

func percentOf(j api.Job) int {
	if j.Total == 0 {
		return 100
	}
	return int(100 * j.Read / j.Total)
}

// progressOf gives no share for a job that waits for retries, since more may come.
func progressOf(j api.Job) string {
	switch {
	case j.Kind == "handover" && !j.HandedOver() && !j.Active():
		return "rolled back"
	case j.Kind == "handover" && !j.HandedOver():
		return j.Stage
	case j.Reshapes() && j.Active() && j.Total == j.Read:
		return "waiting"
	case j.Reshapes() && j.State != "done":
		return fmt.Sprintf("%d left", j.Total-j.Read)
	case j.Active() && !j.Until.IsZero():
		return "until " + j.Until.Local().Format(time.RFC3339)
	default:
		return fmt.Sprintf("%d%%", percentOf(j))
	}
}

func progressBar(j api.Job) string {
	if j.Reshapes() {
		return fmt.Sprintf("Job %d: %s", j.ID, progressOf(j))
	}
	if j.Kind != "redrive" {
		return fmt.Sprintf("Job %d: %s, %d sent", j.ID, progressOf(j), j.Sent)
	}
	const width = 25
	filled := min(width, width*percentOf(j)/100)
	return fmt.Sprintf("Job %d [%s%s] %3d%%  %d sent", j.ID, strings.Repeat("#", filled), strings.Repeat("-", width-filled), percentOf(j), j.Sent)
}

func (a *app) printJob(j api.Job) {
	if j.Reshapes() {
		a.printReshape(j)
		return
	}
	a.say("Job %d, a %s of %s: %s.", j.ID, j.Kind, j.Summary, j.State)
	if j.Kind == "handover" {
		a.printHandover(j)
	}
	switch {
	case j.Kind == "redrive":
		a.say("It has gone through %d of %s, and sent %d.", j.Read, count(int(j.Total), "dead letter"), j.Sent)
		if j.State == "done" && j.Sent == 0 {
			a.say("No dead letter was due: none matches, or those that do have been redriven.")
		}
	case j.Active() && !j.Until.IsZero():
		a.say("It forwards retries until %s, and has sent %d so far.", j.Until.Local().Format(time.RFC3339), j.Sent)
	case j.State != "done" && !j.Until.IsZero():
		a.say("Retries forwarded: %d. Any others stay with group %s.", j.Sent, j.Group)
	case !j.Until.IsZero():
		a.say("Retries forwarded: %d.", j.Sent)
	}
	switch {
	case j.Problem == "":
	case j.Kind == "handover" && !j.HandedOver():
		a.say("Why: %s.", j.Problem)
	default:
		a.say("Its last step failed %s", j.Problem)
	}
}

// outcomeOf is for a command that has followed a job.
func outcomeOf(j api.Job) error {
	switch {
	case j.Active():
		return incompleteError(fmt.Sprintf("job %d goes on; see `gantryctl job show %d`, or `gantryctl job cancel %d`", j.ID, j.ID, j.ID))
	case j.State == "done" && j.Kind == "drain-broker" && j.Problem != "":
		return incompleteError("the drain no longer holds")
	case j.State != "done" && j.Kind != "redrive":
		return incompleteError(printable(joinGiven(": ", fmt.Sprintf("job %d is %s", j.ID, j.State), j.Problem)))
	case j.State != "done":
		return incompleteError(fmt.Sprintf("job %d is %s; a new redrive leaves out what it has sent, unless you pass --again", j.ID, j.State))
	default:
		return nil
	}
}
