package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/internal/ctl/localcluster"
	"github.com/gantrymq/gantry/internal/wait"
)

// RocketMQ's ports count from the base port, after the nodes' thirty. A broker also takes the one two below its own.
const (
	nameServerPort = 30
	brokerPort     = 42
)

const startTimeout = 2 * time.Minute

func (d demo) address(port int) string { return fmt.Sprint("127.0.0.1:", d.basePort+port) }

func (d demo) nameServer() string { return d.address(nameServerPort) }

func (d demo) addresses() []string {
	return []string{d.nameServer(), d.address(brokerPort), d.address(brokerPort - 2)}
}

// java returns a program whose files all stay in a folder of its name.
func (d demo) java(name string, args ...string) localcluster.Process {
	home := filepath.Join(d.dir, name)
	// A short run gains nothing from the optimising compiler, and starts sooner without it.
	command := []string{"java", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Duser.home=" + home, "-Drocketmq.home.dir=" + home, "-Djava.io.tmpdir=" + d.dir}
	for _, pkg := range []string{"java.nio", "sun.nio.ch", "jdk.internal.ref", "java.lang"} {
		command = append(command, "--add-opens=java.base/"+pkg+"=ALL-UNNAMED")
	}
	command = append(command, "-Dlogback.statusListenerClass=org.apache.rocketmq.logging.ch.qos.logback.core.status.NopStatusListener", "-cp", d.classPath())
	return localcluster.Process{Name: name, Dir: d.dir, Command: slices.Concat(command, args)}
}

// startRocketMQ waits for the name server first, since a broker that misses it tries again only after 10 s.
func (d demo) startRocketMQ(ctx context.Context, keep func(localcluster.Process)) error {
	for _, server := range []struct {
		name, class string
		settings    []string
	}{
		{"nameserver", "namesrv.NamesrvStartup", []string{fmt.Sprint("listenPort=", d.basePort+nameServerPort)}},
		{"broker", "broker.BrokerStartup", []string{
			fmt.Sprint("listenPort=", d.basePort+brokerPort), "brokerName=broker-a", "brokerIP1=127.0.0.1", "brokerIP2=127.0.0.1", "namesrvAddr=" + d.nameServer(),
			// Files of megabytes, in place of gigabytes.
			"mappedFileSizeCommitLog=16777216", "mappedFileSizeConsumeQueue=200000", "mappedFileSizeTimerLog=1048576", "maxHashSlotNum=1000", "maxIndexNum=40000",
			"enableCompaction=false", "cleanFileForciblyEnable=false",
		}},
	} {
		config := filepath.Join(d.dir, server.name+".conf")
		if err := os.WriteFile(config, []byte(strings.Join(append(server.settings, "bindAddress=127.0.0.1\n"), "\n")), 0o600); err != nil {
			return err
		}
		p := d.java(server.name, "org.apache.rocketmq."+server.class, "-c", config)
		keep(p)
		if err := await(ctx, "the "+server.name+" has not started", func() error {
			if output, _ := os.ReadFile(p.Log()); !bytes.Contains(output, []byte("boot success")) {
				return fmt.Errorf("see %s", p.Log())
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// await repeats an attempt until it succeeds.
func await(ctx context.Context, failure string, attempt func() error) error {
	for deadline := time.Now().Add(startTimeout); ; {
		err := attempt()
		switch {
		case err == nil:
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("%s within %s: %w", failure, startTimeout, err)
		case !wait.Pause(ctx, 250*time.Millisecond):
			return context.Cause(ctx)
		}
	}
}
