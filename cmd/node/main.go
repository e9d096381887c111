// Command gantry-node runs one node of a Gantry cluster.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/pflag"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/checkpoint"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/attach"
	"github.com/gantrymq/gantry/internal/node"
	"github.com/gantrymq/gantry/internal/node/headroom"
	"github.com/gantrymq/gantry/internal/version"
)

const (
	exitFailure = 1
	exitUsage   = 2
	// exitSignalled and a signal's number add up to what shells report for it.
	exitSignalled = 128
)

func main() {
	if os.Getenv("GOGC") == "" {
		headroom.Keep()
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	os.Exit(run(signals, os.Args[1:], os.Stdout, os.Stderr))
}

// untilSignal returns a context that the first signal ends. The second ends the process.
func untilSignal(signals <-chan os.Signal, log hclog.Logger) context.Context {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		<-signals
		stop()
		second := <-signals
		log.Warn("stopping at once, on a second signal")
		os.Exit(exitSignalled + int(second.(syscall.Signal)))
	}()
	return ctx
}

type options struct {
	node.Config
	logLevel, logFormat string
	showVersion         bool
}

func run(signals <-chan os.Signal, args []string, stdout, stderr io.Writer) int {
	opts, err := parse(args, stdout)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return 0
	case err != nil:
		fmt.Fprintf(stderr, "gantry-node: %v\nRun gantry-node --help for the flags.\n", err)
		return exitUsage
	case opts.showVersion:
		fmt.Fprintln(stdout, "gantry-node", version.WithCommit())
		return 0
	}
	log := hclog.New(&hclog.LoggerOptions{
		Name: opts.ID, Output: stderr, Level: hclog.LevelFromString(opts.logLevel), JSONFormat: opts.logFormat == "json",
	})
	if err := node.Run(untilSignal(signals, log), opts.Config, log); err != nil {
		log.Error("cannot go on: " + err.Error())
		return exitFailure
	}
	log.Info("stopped")
	return 0
}

func parse(args []string, help io.Writer) (options, error) {
	var o options
	flags := pflag.NewFlagSet("gantry-node", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringVar(&o.ID, "id", "n1", "this node's name in the cluster")
	flags.StringVar(&o.DataDir, "data-dir", "gantry-data", "directory for the log and snapshots")
	flags.StringVar(&o.Peers, "peers", "", "every node's peer address, as n1=HOST:PORT,n2=HOST:PORT,... (default: this node alone)")
	flags.StringVar(&o.Client.Listen, "listen", "127.0.0.1:9876", "address for RocketMQ clients and mqadmin")
	flags.StringVar(&o.Client.Advertise, "advertise", "", "address that routes give for this node (default: --listen)")
	flags.StringVar(&o.Peer.Listen, "peer-listen", "127.0.0.1:9877", "address for the other nodes")
	flags.StringVar(&o.Peer.Advertise, "peer-advertise", "", "address that the other nodes dial (default: this node's in --peers, or --peer-listen)")
	flags.StringVar(&o.HTTP.Listen, "http-listen", "127.0.0.1:9878", "address for the HTTP API")
	flags.StringVar(&o.HTTP.Advertise, "http-advertise", "", "HTTP address that cluster status shows (default: --http-listen)")
	flags.StringVar(&o.Balancer, "balancer", "", "one address that routes give in place of the nodes'; the same on every node")
	flags.StringVar(&o.Attach, "attach", "", "real name servers, as HOST:PORT;HOST:PORT, whose brokers to watch (default: standalone)")
	flags.BoolVar(&o.Manage, "manage", false, "write changes to the attached brokers, and relay their traffic; the same on every node")
	flags.StringVar(&o.Proxies, "proxies", "", "the remoting addresses of RocketMQ's proxies, as host:port;host:port (default: found through the brokers)")
	flags.DurationVar(&o.AttachInterval, "attach-interval", attach.DefaultInterval, "time between polls of each attached broker")
	flags.StringVar(&o.RelayPorts, "relay-ports", "", "ports for the attached broker names, two for each, as FIRST-LAST (default: free ones, remembered)")
	flags.StringVar(&o.ACLFile, "acl-file", "", "accounts for the client and HTTP ports, in the shape of RocketMQ's plain_acl.yml; reloaded on change")
	flags.StringVar(&o.BrokerCredentials, "broker-credentials", "", "YAML file with the accessKey and secretKey of Gantry's admin account on the attached brokers")
	flags.StringVar(&o.BrokerTLS.Check, "broker-tls", "", "reach brokers, name servers and proxies over TLS: verify-name, verify-ca or unverified (default: verify-name with any of the next four, or else no TLS)")
	flags.StringVar(&o.BrokerTLS.CA, "broker-ca", "", "the CAs behind those servers' certificates; reloaded on change (default: the system's)")
	flags.StringVar(&o.BrokerTLS.Names, "broker-tls-names", "", "names that their certificates may bear in place of the dialled address, between commas")
	flags.StringVar(&o.BrokerTLS.Cert, "broker-cert", "", "certificate to show those servers if they ask for one; reloaded on change")
	flags.StringVar(&o.BrokerTLS.Key, "broker-key", "", "key for --broker-cert")
	flags.StringVar(&o.Cert, "tls-cert", "", "certificate for the client and HTTP ports; reloaded on change")
	flags.StringVar(&o.Key, "tls-key", "", "key for --tls-cert")
	flags.BoolVar(&o.AllowPlain, "tls-allow-plain", false, "also accept RocketMQ clients without TLS")
	flags.StringVar(&o.PeerCert, "peer-cert", "", "this node's certificate for mutual TLS between nodes; reloaded on change")
	flags.StringVar(&o.PeerKey, "peer-key", "", "key for --peer-cert")
	flags.StringVar(&o.PeerCA, "peer-ca", "", "certificate of the CA behind every node's --peer-cert")
	flags.StringVar(&o.HTTPHosts, "http-hosts", "", "further DNS names under which the HTTP port is reached without TLS, between commas")
	flags.BoolVar(&o.Insecure, "insecure", false, "allow a port beyond loopback that is not authenticated")
	flags.DurationVar(&o.DrainTimeout, "drain-timeout", admin.DefaultLinger, "how long to serve relayed clients after SIGTERM, while they move to other nodes")
	flags.DurationVar(&o.ElectionTimeout, "election-timeout", cluster.DefaultElectionTimeout, "silence after which the leader counts as dead")
	flags.Uint64Var(&o.SnapshotEntries, "snapshot-entries", cluster.DefaultSnapshotEntries, "log entries between snapshots")
	flags.Uint64Var(&o.SnapshotBytes, "snapshot-bytes", cluster.DefaultSnapshotBytes, "log bytes between snapshots")
	flags.DurationVar(&o.CheckpointInterval, "checkpoint-interval", checkpoint.DefaultInterval, "time between checkpoints of the offsets, for offset restore")
	flags.DurationVar(&o.CheckpointMaxAge, "checkpoint-max-age", checkpoint.DefaultMaxAge, "how far back checkpoints reach")
	flags.Int64Var(&o.CheckpointMaxBytes, "checkpoint-max-bytes", checkpoint.DefaultMaxBytes, "disk space for checkpoints; the oldest go first")
	flags.StringVar(&o.logLevel, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&o.logFormat, "log-format", "text", "text or json")
	flags.Usage = func() {
		fmt.Fprintf(help, "Runs one node of a Gantry cluster. With no flags it is a cluster of one.\n"+
			"Each flag is also a variable: --data-dir is GANTRY_DATA_DIR.\n\n%s", flags.FlagUsages())
	}
	if err := readEnvironment(flags); err != nil {
		return o, err
	}
	flags.BoolVar(&o.showVersion, "version", false, "print the version and commit, and exit")
	switch err := flags.ParseAll(args, setOnce(flags)); {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case hclog.LevelFromString(o.logLevel) == hclog.NoLevel:
		return o, fmt.Errorf("--log-level is %q; it must be debug, info, warn or error", o.logLevel)
	case o.logFormat != "text" && o.logFormat != "json":
		return o, fmt.Errorf("--log-format is %q; it must be text or json", o.logFormat)
	default:
		return o, o.Check()
	}
}

// setOnce refuses a flag that is given twice, since its first value would be dropped. A variable does not count.
func setOnce(flags *pflag.FlagSet) func(*pflag.Flag, string) error {
	return func(flag *pflag.Flag, value string) error {
		if flag.Changed {
			return fmt.Errorf("--%s is given twice; give it once, with any list as one value", flag.Name)
		}
		return flags.Set(flag.Name, value)
	}
}

// readEnvironment sets the flags that have a GANTRY_ variable.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "GANTRY_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" {
			if bad := flag.Value.Set(value); bad != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, bad))
			}
		}
	})
	return err
}
