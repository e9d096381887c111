//go:build interop

package interop

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gantrymq/gantry/test/harness/rocketmq"
)

// release is a version of RocketMQ that ./run resolves.
type release string

const (
	v4 release = "4.9.7"
	v5 release = "5.5.0"
)

var releases = []release{v4, v5}

// jvm starts quickly and stays small, since dozens run at once.
func (r release) jvm() rocketmq.JVM {
	return rocketmq.JVM{
		ClassPath: cached(string(r), "classes") + ":" + cached(string(r), "lib", "*"),
		Flags:     []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms64m", "-Xmx2g"},
	}
}

// driver is a process that runs clients or tools on command; java/Protocol.java
// has the protocol. It starts on first use and all tests share it, since
// starting a JVM costs more than most tests do.
type driver struct {
	name    string
	command func(home string) (*exec.Cmd, error)

	once     sync.Once
	startErr error
	exited   chan struct{}

	mu      sync.Mutex // guards the rest
	input   io.Writer
	waiting []chan answer // by command id
}

type answer struct {
	text string
	err  error
}

func javaDriver(name string, r release, flags ...string) *driver {
	return &driver{name: name, command: func(home string) (*exec.Cmd, error) {
		return r.jvm().Command(home, append(flags, "Driver")...)
	}}
}

func goDriver() *driver {
	return &driver{name: "go", command: func(home string) (*exec.Cmd, error) {
		cmd := exec.Command(cached("goclient"))
		cmd.Env = append(os.Environ(), "HOME="+home)
		return cmd, os.MkdirAll(home, 0o700)
	}}
}

// home holds the driver's logs and is its working directory. It outlives the run.
func (d *driver) home() string { return cached("logs", d.name) }

// do runs one command. An exception in the driver is an error with its stack trace.
func (d *driver) do(words ...string) (string, error) {
	if d.once.Do(func() { d.startErr = d.start() }); d.startErr != nil {
		return "", fmt.Errorf("start %s: %w", d.name, d.startErr)
	}
	answered := make(chan answer, 1)
	d.mu.Lock()
	_, err := fmt.Fprintf(d.input, "%d\t%s\n", len(d.waiting), strings.Join(words, "\t"))
	d.waiting = append(d.waiting, answered)
	d.mu.Unlock()
	if err == nil {
		select {
		case a := <-answered:
			return a.text, a.err
		case <-d.exited:
			err = errors.New("exited")
		case <-time.After(clientPatience):
			err = errors.New("no answer")
		}
	}
	return "", fmt.Errorf("%s %q: %w; see %s", d.name, words, err, d.home())
}

func (d *driver) start() error {
	cmd, err := d.command(d.home())
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(d.home(), "stderr.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stderr = log
	if d.input, err = cmd.StdinPipe(); err != nil {
		return err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	d.exited = make(chan struct{})
	go func() {
		defer close(d.exited)
		d.readAnswers(output)
		_ = cmd.Wait() // Every waiting command reports the exit.
	}()
	return nil
}

func (d *driver) readAnswers(output io.Reader) {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, 64<<20)
	for lines.Scan() {
		words := strings.Split(lines.Text(), "\t")
		id, err := strconv.Atoi(words[0])
		if err != nil || len(words) != 3 {
			continue // A library wrote to standard output.
		}
		text, err := base64.StdEncoding.DecodeString(words[2])
		if words[1] != "ok" {
			text, err = nil, errors.New(string(text))
		}
		d.mu.Lock()
		d.waiting[id] <- answer{string(text), err}
		d.mu.Unlock()
	}
}
