//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// slowFirstRetry leaves a test the time to stop a consumer while its retry is delayed.
var slowFirstRetry = "messageDelayLevel=1s 1s 8s" + strings.Repeat(" 1s", 15)

// TestGroupsAreClonedWholeAndHandedOver follows docs/handover.md and docs/grpc.md with stock consumers.
func TestGroupsAreClonedWholeAndHandedOver(t *testing.T) {
	warmUp(t)
	tests := map[string]func(*testing.T){}
	for _, r := range releases {
		d := startFarmWith(t, r, slices.Concat(patientBroker, liteSettings, []string{slowFirstRetry}), brokerName).layOut(t).start(t)
		scenarios := map[string]func(*testing.T){
			"a delayed retry is forwarded": d.forwardsADelayedRetry,
			"a hung listener rolls back":   d.rollsBackForAHungListener,
			"a pause ends by itself":       d.pausesUntilADeadline,
			"mqadmin clones, direct":       func(t *testing.T) { t.Helper(); d.keepsAStockClone(t, false) },
			"mqadmin clones, relayed":      func(t *testing.T) { t.Helper(); d.keepsAStockClone(t, true) },
		}
		for _, library := range librariesFor(r) {
			for _, relayed := range []bool{false, true} {
				for _, orderly := range []bool{false, true} {
					name := library.name + map[bool]string{false: "-direct", true: "-relayed"}[relayed] + map[bool]string{true: "-orderly"}[orderly]
					scenarios[name] = func(t *testing.T) {
						t.Helper()
						f, settings := d.newFeed(t, name, brokerName), map[bool][]string{true: {"orderly=true"}}[orderly]
						f.handsOverAndBack(t, func(group string) *application { return f.consume(t, library, d.pathFor(relayed), group, settings...) })
					}
				}
			}
		}
		tests[string(r)] = func(t *testing.T) { t.Helper(); together(t, scenarios) }
		if r == v5 {
			// The proxies start before the consumers make the machine busy.
			proxied := d.proxyScenarios(t)
			defer t.Run("proxies", func(t *testing.T) { together(t, proxied) })
		}
	}
	together(t, tests)
}

func (d *deployment) change(t *testing.T, format string, args ...any) (change api.Change) {
	t.Helper()
	d.gantryctl(t, fmt.Sprintf(format, args...)+" --yes -o json").Decode(&change)
	return change
}

// flow sends ten numbers a second straight to the broker.
func (f feed) flow(t *testing.T, first int) *stream {
	t.Helper()
	conn := dial(t, f.d.broker(brokerName).Addr, nil)
	return startStream(t, first, func(n int) error {
		_, send := f.placeOf(n)
		born := slices.IndexFunc(send.Fields, func(f remoting.Field) bool { return f.Key == "bornTimestamp" })
		send.Fields[born].Value = fmt.Sprint(time.Now().UnixMilli()) // A gRPC consumer counts its delay from this.
		_, err := conn.Call(t.Context(), send)
		return err
	})
}

// awaitMore waits until a consumer has got so many further messages.
func awaitMore(t *testing.T, a *application, count int) {
	t.Helper()
	before := len(a.receipts(t))
	await(t, a.group+" has consumed more", func() bool {
		time.Sleep(time.Second) // Dozens wait at once.
		return len(a.receipts(t)) >= before+count
	})
}

// handsOverAndBack starts the new group's consumer once it may consume. On the way back, the old one is waiting.
func (f feed) handsOverAndBack(t *testing.T, start func(group string) *application) {
	t.Helper()
	blue, traffic := start("blue"), f.flow(t, 0)
	awaitMore(t, blue, 20)
	there := f.d.change(t, "group handover %s %s-green", blue.group, f.topic)
	stoppedAt, green := len(blue.receipts(t)), start("green")
	awaitMore(t, green, 100)
	require.Len(t, blue.receipts(t), stoppedAt, "the old group is paused")

	back := f.d.change(t, "group handover %s %s", green.group, blue.group)
	awaitMore(t, blue, 100)
	traffic.stop()
	awaitReceived(t, traffic.acknowledged(), blue, green)
	require.Equal(t, traffic.acknowledged(), received(t, blue, green), "each message once")
	longest := func(a *application) time.Duration {
		return slices.MaxFunc(a.receipts(t), func(a, b receipt) int { return int(a.delay - b.delay) }).delay.Round(100 * time.Millisecond)
	}
	t.Logf("paused for %.1f s and %.1f s; a message waited %s for a new consumer and %s for a paused one",
		*there.Job.PauseSeconds, *back.Job.PauseSeconds, longest(green), longest(blue))
}

func (d *deployment) forwardsADelayedRetry(t *testing.T) {
	t.Helper()
	f := d.newFeed(t, "whole", brokerName)
	succeed(t, d.broker(brokerName).Addr, withBody(request(remoting.UpdateGroup), object{"groupName": "whole-v1", "retryMaxTimes": 3}))
	v1, bystander := f.consume(t, java5, d.nameServer, "v1", "fail="+strconv.Itoa(poison)), f.consume(t, golang, d.nameServer, "other")
	awaitOwners(t, f.queues(), v1)
	awaitReceived(t, f.put(t, 0, 12), v1)
	f.awaitCommitted(t, 12, v1)
	v1.stop(t)
	d.change(t, "group pause whole-v1")

	clone := d.change(t, "offset clone whole-v1 whole-v2")
	require.Equal(t, []any{int64(8), true}, []any{clone.Retries.DelaySeconds, clone.Retries.Forwarded})
	v2 := f.consume(t, java4, d.gantry, "v2")
	awaitReceived(t, []int{poison}, v2)
	d.gantryctl(t, fmt.Sprint("job show --follow ", clone.ID)).OK()
	require.Equal(t, []int{poison}, received(t, v2))
	require.Equal(t, span(0, 12), received(t, bystander))
	var groups body.GroupTable[fsm.GroupConfig]
	require.NoError(t, fastjson.Unmarshal(succeed(t, d.broker(brokerName).Addr, request(remoting.GetAllGroupConfig)).Body, &groups))
	require.EqualValues(t, 3, groups.Groups[v2.group].RetryMaxTimes)
}

func (d *deployment) rollsBackForAHungListener(t *testing.T) {
	t.Helper()
	f := d.newFeed(t, "hung", brokerName)
	blue := f.consume(t, java4, d.nameServer, "blue", "stuck="+strconv.Itoa(poison))
	awaitReceived(t, slices.DeleteFunc(f.put(t, 0, 12), func(n int) bool { return n == poison }), blue)
	output := d.gantryctl(t, "group handover hung-blue hung-green --give-up-after 15s --yes")
	require.Equal(t, 5, output.Code, output)
	require.Regexp(t, blue.instance+fmt.Sprintf(".* still holds message %d in queue %d", poisonOffset, poisonQueue), output.Stderr)
	awaitReceived(t, f.put(t, 12, 16), blue)
}

func (d *deployment) pausesUntilADeadline(t *testing.T) {
	t.Helper()
	f := d.newFeed(t, "nap", brokerName)
	a := f.consume(t, golang, d.gantry, "g")
	awaitReceived(t, f.put(t, 0, 4), a)
	pause := d.change(t, "group pause %s --for 20s", a.group)
	d.awaitPolls(t, 1)
	later := f.put(t, 4, 8)
	require.Contains(t, d.gantryctl(t, "group list").OK(), "paused until")
	awaitReceived(t, later, a)
	require.True(t, time.Now().After(pause.Pause.Until), "it consumed while it was paused")
}

// keepsAStockClone has mqadmin send a live consumer back, one queue at a time.
func (d *deployment) keepsAStockClone(t *testing.T, relayed bool) {
	t.Helper()
	f := d.newFeed(t, fmt.Sprint("stock-", relayed), brokerName)
	source, live := f.consume(t, java5, d.nameServer, "source"), f.consume(t, java5, d.pathFor(relayed), "live")
	awaitReceived(t, f.put(t, 0, 4), source)
	f.awaitCommitted(t, 4, source)
	source.stop(t)
	awaitReceived(t, f.put(t, 4, 12), live)
	f.awaitCommitted(t, 12, live)
	tools{&target{nameServer: d.cluster.Nodes[0].Addr}, d.release}.run(t, fmt.Sprintf("cloneGroupOffset -s %s -d %s -t %s", source.group, live.group, f.topic))
	awaitEqual(t, "what it has consumed", asJSON(slices.Sorted(slices.Values(append(span(0, 12), span(4, 12)...)))), func() string { return asJSON(received(t, live)) })
}
