// Command demo shows Gantry beside a real RocketMQ broker, with applications that need its help.
// `make demo` builds it beside gantry-node and gantryctl, and runs it.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/internal/ctl/localcluster"
)

// demo is where everything goes.
type demo struct {
	dir, cache string
	basePort   int
	out        io.Writer
	// endpointsSet means that the user's gantryctl would go to another cluster.
	endpointsSet bool
}

func main() {
	d, flags := demo{out: os.Stdout, endpointsSet: os.Getenv("GANTRY_ENDPOINTS") != ""}, pflag.NewFlagSet("make demo ARGS=...", pflag.ExitOnError)
	flags.StringVar(&d.dir, "dir", "data/demo", "directory for data, logs and process ids; each run starts afresh")
	flags.StringVar(&d.cache, "cache", ".cache/demo", "directory for RocketMQ's jars")
	flags.IntVar(&d.basePort, "base-port", localcluster.DefaultBasePort, "first port, as for make run; RocketMQ's come after the nodes'")
	fetchOnly := flags.Bool("fetch-only", false, "download and build, then exit")
	_ = flags.Parse(os.Args[1:]) // It exits on an error.

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	run := d.run
	if *fetchOnly {
		run = d.fetch
	}
	if flags.NArg() > 0 {
		run = func(context.Context) error { return fmt.Errorf("unexpected argument %q; see --help", flags.Arg(0)) }
	}
	err := run(ctx)
	failed := err != nil && ctx.Err() == nil
	if stop(); failed {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func (d demo) run(ctx context.Context) error {
	if err := checkTools("java"); err != nil {
		return err
	}
	if err := localcluster.CheckPorts(append(localcluster.Addresses(d.basePort), d.addresses()...)...); err != nil {
		return fmt.Errorf("%w, as in: make demo ARGS='--base-port %d --dir data/demo-2'", err, d.basePort+100)
	}
	if err := d.fetch(ctx); err != nil {
		return err
	}
	release, err := claim(d.dir)
	if err != nil {
		return err
	}
	defer release()
	if err := checkRoom(d.dir); err != nil {
		return err
	}
	dropGantryVariables()

	defer context.AfterFunc(ctx, func() { fmt.Fprintln(d.out, "\nStopping, which can take 10 s...") })()
	running, ctx := errgroup.WithContext(ctx)
	keep := func(p localcluster.Process) { running.Go(func() error { return p.Supervise(ctx, d.out) }) }
	running.Go(func() error {
		fmt.Fprintf(d.out, "Starting RocketMQ %s...\n", rocketMQVersion)
		if err := d.startRocketMQ(ctx, keep); err != nil {
			return err
		}
		fmt.Fprintln(d.out, "Starting three nodes...")
		return localcluster.Run(ctx, localcluster.Config{
			Dir: d.dir, BasePort: d.basePort, Out: d.out,
			// Frequent checkpoints give the console's plots a past within the first minute.
			Flags: []string{"--attach", d.nameServer(), "--manage", "--checkpoint-interval", "5s", "--drain-timeout", "0"},
			Ready: func(ctx context.Context) error {
				fmt.Fprintln(d.out, "Starting the applications...")
				if err := d.startShop(ctx, keep); err != nil {
					return err
				}
				d.printTour()
				return nil
			},
		})
	})
	return running.Wait()
}

// dropGantryVariables keeps the settings of the user's own cluster from the demo's nodes.
func dropGantryVariables() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GANTRY_") {
			os.Unsetenv(name)
		}
	}
}
