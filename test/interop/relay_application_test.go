//go:build interop

package interop

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var defaultTimers = flag.Bool("default-timers", false,
	"leave the Java clients' timers at their defaults when relaying, to measure pauses")

// stockLibraries are the same as libraries, without the JVM-wide settings that shorten timers.
var stockLibraries = []*driver{javaDriver("java4-stock", v4), javaDriver("java5-stock", v5), golang}

func relayLibraries() []*driver {
	if *defaultTimers {
		return stockLibraries
	}
	return libraries
}

// application is a producer or a consumer of numbered messages. java/Sender.java
// and java/Receiver.java say what it can do.
type application struct {
	client
	group   string
	stopped sync.Once
}

func startProducer(t *testing.T, library *driver, nameServer, topic string) *application {
	t.Helper()
	return startApplication(t, library, "produce", "nameServer="+nameServer, "topic="+topic)
}

// startConsumer takes the further settings tag=, sql=, fail=NUMBER, orderly=true, broadcasting=true, reply=true, and for Java fromLast=true.
// With stuck=NUMBER it hangs on that message, or if orderly fails on it, until it is told to "mend".
func startConsumer(t *testing.T, library *driver, nameServer, topic, group string, settings ...string) *application {
	t.Helper()
	a := startApplication(t, library, "consume", append(settings, "nameServer="+nameServer, "topic="+topic, "group="+group)...)
	a.group = group
	return a
}

func startApplication(t *testing.T, library *driver, verb string, settings ...string) *application {
	t.Helper()
	a := &application{client: client{library, fmt.Sprintf("%s-%04d", library.name, instances.Add(1))}}
	if *defaultTimers {
		settings = append(settings, "defaultTimers=true")
	}
	a.must(t, verb, settings...)
	t.Cleanup(func() { a.stop(t) })
	return a
}

func (a *application) try(verb string, args ...string) (string, error) {
	return a.library.do(append([]string{"app", a.instance, verb}, args...)...)
}

func (a *application) must(t require.TestingT, verb string, args ...string) string {
	text, err := a.try(verb, args...)
	require.NoError(t, err)
	return text
}

func (a *application) stop(t *testing.T) {
	t.Helper()
	a.stopped.Do(func() { a.must(t, "stop") })
}

// send sends the numbers from first up to end, and returns the broker name that took each request.
func (a *application) send(t *testing.T, how string, first, end int) []string {
	t.Helper()
	return strings.Fields(a.must(t, "send", how, strconv.Itoa(first), strconv.Itoa(end)))
}

// receipt is one delivery to a consumer.
type receipt struct {
	number  int
	queue   string // as broker-a/0
	retries int
	delay   time.Duration // since the broker stored it
}

func (a *application) receipts(t require.TestingT) (all []receipt) {
	for line := range strings.Lines(a.must(t, "received")) {
		var r receipt
		_, err := fmt.Sscan(line, &r.number, &r.queue, &r.retries, &r.delay)
		require.NoError(t, err, "receipt %q", line)
		r.delay *= time.Millisecond
		all = append(all, r)
	}
	return all
}

// received returns the numbers that the consumers got between them, sorted and with repeats.
func received(t require.TestingT, consumers ...*application) (all []int) {
	for _, a := range consumers {
		for _, r := range a.receipts(t) {
			all = append(all, r.number)
		}
	}
	slices.Sort(all)
	return all
}

// awaitReceived waits until each number has reached one of the consumers.
func awaitReceived(t *testing.T, want []int, consumers ...*application) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		got := received(c, consumers...)
		missing := slices.DeleteFunc(slices.Clone(want), func(n int) bool {
			_, found := slices.BinarySearch(got, n)
			return found
		})
		assert.Empty(c, missing, "never reached %s of %s", consumers[0].instance, consumers[0].group)
	})
}

// awaitOwners waits until every consumer reads some of the queues, and each queue has one reader.
func awaitOwners(t *testing.T, queues []string, consumers ...*application) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		var owned []string
		for _, a := range consumers {
			own := strings.Fields(a.must(c, "queues"))
			assert.NotEmpty(c, own, "%s has no queue", a.instance)
			owned = append(owned, own...)
		}
		assert.ElementsMatch(c, queues, owned)
	})
}

// span lists the numbers from first up to end.
func span(first, end int) (numbers []int) {
	for n := first; n < end; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// stream sends one number after another, repeating each until it is acknowledged.
type stream struct {
	stop func()

	mu      sync.Mutex // guards the rest
	sent    []int
	longest time.Duration // between two acknowledgements
	failed  int
}

func startStream(t *testing.T, first int, send func(n int) error) *stream {
	t.Helper()
	s, stopping, stopped := &stream{}, make(chan struct{}), make(chan struct{})
	s.stop = sync.OnceFunc(func() { close(stopping); <-stopped })
	t.Cleanup(s.stop)
	go func() {
		defer close(stopped)
		tick := time.NewTicker(poll)
		defer tick.Stop()
		for n, last := first, time.Now(); ; {
			if send(n) == nil {
				s.mu.Lock()
				s.sent, s.longest = append(s.sent, n), max(s.longest, time.Since(last))
				s.mu.Unlock()
				n, last = n+1, time.Now()
			} else {
				s.mu.Lock()
				s.failed++
				s.mu.Unlock()
			}
			select {
			case <-stopping:
				return
			case <-tick.C:
			}
		}
	}()
	return s
}

func (s *stream) acknowledged() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sent)
}

// takeTrouble returns the longest wait for an acknowledgement since the last call, and the sends that failed.
func (s *stream) takeTrouble() (pause time.Duration, failed int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pause, failed = s.longest, s.failed
	s.longest, s.failed = 0, 0
	return pause, failed
}
