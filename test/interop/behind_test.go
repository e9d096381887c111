//go:build interop

package interop

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/harness/rocketmq"
)

// TestAGroupThatIsBehindIsFoundAndCleared follows docs/behind.md with stock consumers.
func TestAGroupThatIsBehindIsFoundAndCleared(t *testing.T) {
	warmUp(t)
	tests := map[string]func(*testing.T){}
	for _, r := range releases {
		d := startFarmWith(t, r, patientBroker, brokerName).layOut(t).start(t)
		// Among the dozens of consumers below, a cold JVM misses the timeout of its first call.
		spring := d.startSpringBoot(t, r == v5)
		tests[string(r)] = func(t *testing.T) { t.Helper(); d.followsTheRunbook(t, spring) }
	}
	together(t, tests)
}

func (d *deployment) followsTheRunbook(t *testing.T, spring springBoot) {
	t.Helper()
	tests := map[string]func(*testing.T){
		"figures":               d.givesTrueFigures,
		"reset to a time":       d.resetsToTheFirstOfABatch,
		"compressed bodies":     d.showsCompressedBodies,
		"healthy":               d.findsNothingInAHealthyGroup,
		"new consumer":          d.leavesANewConsumerAlone,
		"first message":         d.findsAFirstMessageThatBlocks,
		"redrive of old letter": d.redrivesWhatAConsumerGaveUpOn,
		"Spring Boot":           spring.isCleared,
	}
	for _, library := range librariesFor(d.release) {
		for _, relayed := range []bool{false, true} {
			for _, orderly := range []bool{false, true} {
				b := blockage{library, relayed, orderly}
				tests[b.String()] = func(t *testing.T) { t.Helper(); d.clearsBlockage(t, b) }
			}
		}
	}
	together(t, tests)
}

// blockage is a concurrent listener that hangs, or an orderly one that fails for ever with its buffer full.
type blockage struct {
	library          *driver
	relayed, orderly bool
}

func (b blockage) String() string {
	return b.library.name + map[bool]string{false: "-direct", true: "-relayed"}[b.relayed] + map[bool]string{false: "-hung", true: "-full"}[b.orderly]
}

// The poison is the third message of queue 1.
const poison, poisonQueue, poisonOffset = 9, 1, 2

func (d *deployment) pathFor(relayed bool) string {
	if relayed {
		return d.gantry
	}
	return d.nameServer
}

// putBehindPoison sends so many more to its queue alone.
func (f feed) putBehindPoison(t *testing.T, count int) (numbers []int) {
	t.Helper()
	conn := dial(t, f.d.broker(brokerName).Addr, nil)
	for i := range count {
		n := 1000 + i*queuesPerBroker + poisonQueue
		_, send := f.placeOf(n)
		require.Zero(t, call(t, conn, send).Code)
		numbers = append(numbers, n)
	}
	return numbers
}

func (d *deployment) clearsBlockage(t *testing.T, b blockage) {
	t.Helper()
	f, behind, settings := d.newFeed(t, b.String(), brokerName), 250, []string{"stuck=" + strconv.Itoa(poison)}
	if b.orderly {
		behind, settings = 1200, append(settings, "orderly=true")
	}
	a := f.consume(t, b.library, d.pathFor(b.relayed), "g", settings...)
	awaitOwners(t, f.queues(), a)
	f.put(t, 0, 12)
	later := f.putBehindPoison(t, behind)
	found, lockHolder := d.awaitBlocked(t, a.group, f.topic)
	require.Contains(t, found.ClientID, a.instance)
	require.Equal(t, map[bool]string{true: found.ClientID}[b.orderly], lockHolder)
	awaitReceived(t, f.put(t, 102, 105), a) // The other queues flow.

	skip := fmt.Sprintf("group skip %s --topic %s --queue %d --offset %d -o json", a.group, f.topic, poisonQueue, poisonOffset)
	var plan api.Change
	d.gantryctl(t, skip+" --dry-run").Decode(&plan)
	require.Equal(t, map[bool]int64{false: int64(behind), true: 0}[b.orderly], plan.Totals.Replayed)
	require.EqualValues(t, 1, plan.Totals.Skipped)
	if skip += " --yes --plan " + plan.Plan; b.orderly && !b.relayed && d.release == v5 { // Its broker waits for a pull that never comes.
		output := d.gantryctl(t, skip+" --wait 20s")
		require.Equal(t, 5, output.Code, output)
		require.Contains(t, output.Stderr, "restart client "+found.ClientID)
		a.stop(t)
		a = f.consume(t, b.library, d.nameServer, "g", settings...)
	} else {
		d.gantryctl(t, skip+" --wait 90s").OK()
	}
	awaitReceived(t, later, a)
	awaitEqual(t, "the group's lag", "0", func() string { return asJSON(d.describe(a.group).Lag) })

	a.must(t, "mend")
	d.redrivesPoison(t, a.group, f.topic)
	await(t, "the parked message is consumed", func() bool {
		return slices.ContainsFunc(a.receipts(t), func(r receipt) bool { return r.number == poison && r.retries == 2 && r.delay < time.Minute })
	})
}

// awaitBlocked asks the doctor for as long as it says nothing worse than that it cannot tell.
func (d *deployment) awaitBlocked(t *testing.T, group, topic string) (found api.Blockage, lockHolder string) {
	t.Helper()
	start := time.Now()
	await(t, "the group is a minute behind", func() bool {
		time.Sleep(2 * time.Second) // Dozens wait at once.
		behind := d.describe(group).LagSeconds
		return behind != nil && *behind > 60
	})
	await(t, "the doctor finds a blocked queue", func() bool {
		output := d.gantryctl(t, "group doctor -o json "+group)
		var diagnosis api.Diagnosis
		require.NoError(t, json.Unmarshal([]byte(output.Stdout), &diagnosis), output)
		require.Len(t, diagnosis.Findings, 1, output)
		require.Contains(t, []api.FindingKind{api.FindingBlocked, api.FindingCannotTell}, diagnosis.Findings[0].Kind, output)
		if blocked := diagnosis.Findings[0].Blocked; blocked != nil {
			found, lockHolder = *blocked, diagnosis.Queues[len(diagnosis.Queues)-1].LockHolder
		}
		return found.Topic != ""
	})
	t.Logf("found after %s", time.Since(start).Round(time.Second))
	require.Equal(t, api.QueueOffset{Queue: api.Queue{Broker: brokerName, Topic: topic, ID: poisonQueue}, Offset: poisonOffset}, found.QueueOffset)
	var m api.Message
	d.gantryctl(t, fmt.Sprintf("message show %s --queue %d --offset %d -o json", topic, poisonQueue, poisonOffset)).Decode(&m)
	require.Equal(t, []string{found.MessageID, strconv.Itoa(poison)}, []string{m.MessageID, string(m.Body)})
	return found, lockHolder
}

// redrivesPoison requires that it is the only dead letter, and is sent once.
func (d *deployment) redrivesPoison(t *testing.T, group, topic string) {
	t.Helper()
	var list api.DeadLetters
	d.gantryctl(t, "dlq list -o json "+group).Decode(&list)
	require.Len(t, list.Letters, 1)
	require.Equal(t, topic, list.Letters[0].OriginTopic)
	for _, want := range []int64{1, 0} {
		var started api.Change
		d.gantryctl(t, "dlq redrive --yes -o json "+group).Decode(&started)
		require.Equal(t, want, started.Job.Sent)
	}
}

// springBoot is an application that hangs on the poison.
type springBoot struct {
	feed
	group string
	app   *harness.Process
}

func (d *deployment) startSpringBoot(t *testing.T, relayed bool) springBoot {
	t.Helper()
	f, group, home := d.newFeed(t, "spring", brokerName), "spring-g", t.TempDir()
	jvm := rocketmq.JVM{ClassPath: cached("spring", "classes") + ":" + cached("spring", "lib", "*"), Flags: v5.jvm().Flags}
	cmd, err := jvm.Command(home, "-Drocketmq.name-server="+d.pathFor(relayed), "-Dtopic="+f.topic, "-Dgroup="+group, "-Dstuck="+strconv.Itoa(poison), "SpringConsumer")
	require.NoError(t, err)
	harness.LogOnFailure(t, filepath.Join(home, "log"))
	app := harness.StartProcess(t, cmd, filepath.Join(home, "log"))
	f.put(t, 0, 8)
	await(t, "it has started", func() bool { return strings.Count(app.Log(), "consumed ") == 8 })
	return springBoot{f, group, app}
}

func (s springBoot) isCleared(t *testing.T) {
	t.Helper()
	f, d, group, app := s.feed, s.d, s.group, s.app
	f.put(t, 8, 16)
	d.awaitBlocked(t, group, f.topic)
	d.gantryctl(t, fmt.Sprintf("group skip %s --topic %s --queue %d --yes --wait 90s", group, f.topic, poisonQueue)).OK()
	require.NotContains(t, app.Log(), fmt.Sprintf("consumed %d.", poison))
	d.redrivesPoison(t, group, f.topic)
	await(t, "the parked message is consumed", func() bool { return strings.Contains(app.Log(), fmt.Sprintf("consumed %d.", poison)) })
	eventually(t, func(c *assert.CollectT) {
		output := d.gantryctl(t, "group doctor "+group)
		assert.Zero(c, output.Code, output)
	})
}

func (d *deployment) redrivesWhatAConsumerGaveUpOn(t *testing.T) {
	t.Helper()
	f := d.newFeed(t, "gave-up", brokerName)
	d.awaitPolls(t, 5) // So that every node has seen that there were none before.
	failing, bystander := f.consume(t, java5, d.nameServer, "g", "fail="+strconv.Itoa(poison)), f.consume(t, golang, d.nameServer, "other")
	awaitReceived(t, f.put(t, 0, 12), bystander)
	awaitEqual(t, "the dead letters", "1", func() string { return asJSON(d.describe(failing.group).DeadLetters) })
	require.Contains(t, d.gantryctl(t, "group doctor "+failing.group).Stdout, "[dead-letters-growing]")
	await(t, "the retry is committed", func() bool {
		return slices.ContainsFunc(d.describe(failing.group).Offsets, func(o api.QueueOffset) bool { return o.Topic != f.topic && o.Offset == 1 })
	})
	failing.stop(t)
	d.redrivesPoison(t, failing.group, f.topic)

	mended := f.consume(t, java4, d.gantry, "g")
	awaitReceived(t, []int{poison}, mended)
	require.Equal(t, span(0, 12), received(t, bystander))
}

// findsNothingInAHealthyGroup asks the doctor again and again under traffic, while a member joins and another leaves.
func (d *deployment) findsNothingInAHealthyGroup(t *testing.T) {
	t.Helper()
	tests := map[string]func(*testing.T){}
	for _, b := range []blockage{{java5, false, false}, {java4, true, true}, {golang, true, false}} {
		tests[b.library.name] = func(t *testing.T) {
			t.Helper()
			f, settings := d.newFeed(t, "healthy-"+b.library.name, brokerName), map[bool][]string{true: {"orderly=true"}}[b.orderly]
			first := f.consume(t, b.library, d.pathFor(b.relayed), "g", settings...)
			awaitOwners(t, f.queues(), first)
			awaitReceived(t, f.put(t, 0, 4), first)
			f.awaitCommitted(t, 4, first)
			d.awaitPolls(t, 2)
			producer := startProducer(t, java5, d.nameServer, f.topic)
			startStream(t, 4, func(n int) error {
				_, err := producer.try("send", "normal", strconv.Itoa(n), strconv.Itoa(n+1))
				return err
			})
			examine := func() {
				for range 5 {
					d.gantryctl(t, "group doctor "+first.group).OK()
					time.Sleep(time.Second)
				}
			}
			examine()
			f.consume(t, b.library, d.pathFor(b.relayed), "g", settings...)
			examine()
			first.stop(t)
			examine()
		}
	}
	together(t, tests)
}

// leavesANewConsumerAlone examines a client that has no offsets yet. See doctor.Risk.
func (d *deployment) leavesANewConsumerAlone(t *testing.T) {
	t.Helper()
	f := d.newFeed(t, "new", brokerName)
	a := f.consume(t, java5, d.gantry, "g")
	awaitOwners(t, f.queues(), a)
	d.awaitPolls(t, 1)
	for range 3 {
		d.gantryctl(t, "group doctor "+a.group).OK()
	}
}

// findsAFirstMessageThatBlocks has a client that never gets an offset in that queue.
func (d *deployment) findsAFirstMessageThatBlocks(t *testing.T) {
	t.Helper()
	f := d.newFeed(t, "first", brokerName)
	a := f.consume(t, java5, d.gantry, "g", "orderly=true", "stuck="+strconv.Itoa(poisonQueue))
	awaitOwners(t, f.queues(), a)
	f.put(t, 0, 12)
	var blocked *api.Blockage
	for deadline := time.Now().Add(3 * time.Minute); blocked == nil; time.Sleep(5 * time.Second) {
		var diagnosis api.Diagnosis
		output := d.gantryctl(t, "group doctor "+a.group+" -o json")
		require.NoError(t, json.Unmarshal([]byte(output.Stdout), &diagnosis), output)
		require.True(t, time.Now().Before(deadline), output)
		for _, finding := range diagnosis.Findings {
			blocked = cmp.Or(blocked, finding.Blocked)
		}
	}
	require.Equal(t, api.QueueOffset{Queue: api.Queue{Broker: brokerName, Topic: f.topic, ID: poisonQueue}}, blocked.QueueOffset)
	d.gantryctl(t, fmt.Sprintf("group skip %s --topic %s --queue %d --yes --wait 90s", a.group, f.topic, poisonQueue)).OK()
	awaitReceived(t, []int{5, 9}, a)
}
