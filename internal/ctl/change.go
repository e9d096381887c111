package ctl

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gantrymq/gantry/admin/api"
)

const clientPollInterval = 250 * time.Millisecond

// changeFlags are those of every command that has a plan.
type changeFlags struct {
	options api.ChangeOptions
	yes     bool
	// harmless means that it is applied without asking.
	harmless bool
	wait     time.Duration
	// follow, if set, waits for a job that the change starts.
	follow func(context.Context, *api.Job)
	planView
}

func addPlanFlags(command *cobra.Command) *changeFlags {
	f, flags := &changeFlags{}, command.Flags()
	flags.BoolVar(&f.options.DryRun, "dry-run", false, "show the plan and write nothing")
	flags.BoolVarP(&f.yes, "yes", "y", false, "apply without asking")
	flags.StringVar(&f.options.Plan, "plan", "", "apply exactly this plan from --dry-run, unless another change has come in between")
	flags.StringVar(&f.options.RequestID, "request-id", "", "repeating a command with the same id applies it once (default: a new id)")
	return f
}

// addListingFlags is for a plan that can be long.
func addListingFlags(command *cobra.Command) *changeFlags {
	f := addPlanFlags(command)
	command.Flags().BoolVar(&f.all, "all", false, "list every part of the plan, not only the first "+strconv.Itoa(maxPrinted))
	return f
}

// addChangeFlags is for a command that moves offsets.
func addChangeFlags(command *cobra.Command) *changeFlags {
	f := addListingFlags(command)
	command.Flags().DurationVar(&f.wait, "wait", 15*time.Second, "how long to wait for online clients to take the new position")
	return f
}

// changeRequest builds the request for a change on given options.
type changeRequest func(api.ChangeOptions) exchange

// jsonChange is a change whose options are part of its body.
func jsonChange[Body any](path string, body *Body, options *api.ChangeOptions) changeRequest {
	return func(t api.ChangeOptions) exchange {
		*options = t
		return exchange{path: path, body: encoded(*body), timeout: bulkTimeout}
	}
}

func optionsQuery(t api.ChangeOptions) url.Values {
	query := url.Values{"plan": {t.Plan}, "requestId": {t.RequestID}}
	if t.DryRun {
		query.Set("dryRun", "true")
	}
	return query
}

func sendChange[Reply any](ctx context.Context, c *client, request changeRequest, options api.ChangeOptions) (reply Reply, _ error) {
	e := request(options)
	e.method, e.changes, e.repeatable, e.read = cmp.Or(e.method, http.MethodPost), !options.DryRun, options.DryRun || options.RequestID != "", decodeInto(&reply)
	err := c.do(ctx, e)
	if failure, ok := errors.AsType[*api.Error](err); ok && failure.Code == api.CodeOutcomeUnknown && options.RequestID != "" {
		failure.Message += "\nRepeat the command with --request-id " + options.RequestID + ": it is then applied once at most."
	}
	return reply, err
}

func (a *app) runChange(ctx context.Context, f *changeFlags, request changeRequest) error {
	_, err := a.makeChange(ctx, f, request)
	return err
}

// agree shows a plan and asks, unless the flags settle it. It returns the id of the plan that is to be kept to.
func (a *app) agree(ctx context.Context, f *changeFlags, request changeRequest) (planID string, asked bool, _ error) {
	if f.yes || f.harmless || f.options.DryRun {
		return f.options.Plan, false, nil
	}
	if !a.hasTerminal() {
		return "", false, invalid("nothing was changed: there is no terminal to ask on, so pass --yes to apply, or --dry-run to see the plan")
	}
	plan, err := sendChange[api.Change](ctx, a.client, request, api.ChangeOptions{DryRun: true, Plan: f.options.Plan})
	if err != nil {
		return "", false, err
	}
	a.toStderr().printPlan(plan, f.planView)
	a.toStderr().printPending(plan.Pending, f.all)
	return plan.Plan, true, a.confirm(ctx, "Apply this plan?")
}

// makeChange previews a change, or applies it once the user has agreed to its plan.
func (a *app) makeChange(ctx context.Context, f *changeFlags, request changeRequest) (change api.Change, _ error) {
	options := f.options
	if !options.DryRun {
		options.RequestID = cmp.Or(options.RequestID, rand.Text())
	}
	plan, asked, err := a.agree(ctx, f, request)
	if options.Plan = plan; err == nil {
		change, err = sendChange[api.Change](ctx, a.client, request, options)
	}
	if err != nil {
		return change, err
	}
	if change.Applied && change.Job != nil && f.follow != nil {
		f.follow(ctx, change.Job)
	} else if change.Applied {
		a.awaitClients(ctx, &change, f.wait)
	}
	show(a, change, func() {
		if !asked {
			a.printPlan(change, f.planView)
		}
		a.printOutcome(change)
		a.printPending(change.Pending, f.all)
	})
	return change, nil
}

// toStderr returns a for dialogue, which must not mix with JSON on standard output.
func (a *app) toStderr() *app {
	dialogue := *a
	dialogue.Out = a.Err
	return &dialogue
}

func (a *app) hasTerminal() bool {
	file, ok := a.In.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (a *app) confirm(ctx context.Context, question string) error {
	fmt.Fprintf(a.Err, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.In).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("cancelled; nothing was changed")
}

// awaitClients follows a change's progress until all clients have moved, or time is up.
func (a *app) awaitClients(ctx context.Context, change *api.Change, wait time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for looks := 0; ctx.Err() == nil && slices.ContainsFunc(change.Clients, func(c api.ClientMove) bool { return !c.Moved }); looks++ {
		if looks == 2 {
			fmt.Fprintf(a.Err, "Change %d is stored. Waiting up to %s for clients to take it; some take 10 s.\n", change.ID, wait)
		}
		time.Sleep(min(time.Duration(looks+1)*clientPollInterval, time.Second)) // Each look may ask the clients.
		if now, err := get[api.Change](ctx, a.client, changePath(change.ID)); err == nil {
			change.Clients, change.Pending = now.Clients, now.Pending
		}
	}
}
