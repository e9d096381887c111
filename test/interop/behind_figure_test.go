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
	"github.com/gantrymq/gantry/remoting"
)

func (d *deployment) message(t *testing.T, topic string, queue, offset int) (m api.Message) {
	t.Helper()
	d.gantryctl(t, fmt.Sprintf("message show %s --queue %d --offset %d -o json", topic, queue, offset)).Decode(&m)
	return m
}

func (d *deployment) givesTrueFigures(t *testing.T) {
	t.Helper()
	const group = "figures-g"
	f, b := d.newFeed(t, "figures", brokerName), d.broker(brokerName)
	f.awaitHeld(t, f.put(t, 0, 40))
	succeed(t, b.Addr, groupRequest(group))
	for queue, offset := range []int64{5000, 4, 10} {
		succeed(t, b.Addr, commitRequest(group, f.topic, queue, offset))
	}
	d.awaitPolls(t, 2)

	stored := []time.Time{d.message(t, f.topic, 1, 4).StoreTime, d.message(t, f.topic, 3, 0).StoreTime}
	var described api.Group
	var before time.Time
	await(t, "the broker has given every age", func() bool {
		before, described = time.Now(), d.describe(group)
		return described.LagSeconds != nil && described.ExpiresInSeconds != nil
	})
	require.Equal(t, new(int64(16)), described.Lag)
	require.True(t, described.Progress[0].BeyondEnd && described.Progress[0].End == 10 && described.Progress[3].NoOffset, described.Progress)
	for i, p := range []api.Progress{described.Progress[1], described.Progress[3]} {
		require.GreaterOrEqual(t, *p.LagSeconds+0.01, before.Sub(stored[i]).Seconds())
		require.LessOrEqual(t, *p.LagSeconds-time.Since(before).Seconds(), time.Since(stored[i]).Seconds())
	}
	require.Greater(t, *described.ExpiresInSeconds, (47 * time.Hour).Seconds())
	require.Contains(t, d.gantryctl(t, "group doctor "+group).Stdout, "[offset-beyond-end] queue 0 of figures")
}

// resetsToTheFirstOfABatch asks for times at which 4.9 itself answers with the middle of a batch, or with the message before.
func (d *deployment) resetsToTheFirstOfABatch(t *testing.T) {
	t.Helper()
	f, b := d.newFeed(t, "batched", brokerName), d.broker(brokerName)
	for range 3 {
		batch := request(remoting.SendBatchMessage, "a", "checkout", "b", f.topic, "c", "TBW102", "d", 4, "e", 0, "f", 0, "g", 1, "h", 0, "i", "", "j", 0, "k", false, "m", true)
		batch.Body = batchOf(slices.Repeat([]string{"0"}, 20)...)
		succeed(t, b.Addr, batch)
		time.Sleep(20 * time.Millisecond) // So that each has a time of its own.
	}
	d.awaitPolls(t, 2)
	second, last := d.message(t, f.topic, 0, 20).StoreTime.UnixMilli(), d.message(t, f.topic, 0, 59).StoreTime.UnixMilli()
	for at, want := range map[int64]int64{second - 1: 20, second: 20, second + 1: 40, second + 2: 40, last + 1: 60, last + 5000: 60} {
		var plan api.Change
		d.gantryctl(t, fmt.Sprintf("offset reset batched-g --topic batched --queue 0 --to-time %d --dry-run -o json", at)).Decode(&plan)
		require.Equal(t, want, *plan.Moves[0].New, "%d ms after the second batch", at-second)
	}
}

func (d *deployment) showsCompressedBodies(t *testing.T) {
	t.Helper()
	for i, method := range []string{"ZLIB", "LZ4", "ZSTD"} {
		topic := "packed-" + method
		d.create(t, topic, 1, []string{brokerName})
		startApplication(t, java5, "produce", "nameServer="+d.nameServer, "topic="+topic, "compress="+method).send(t, "normal", 7+i, 8+i)
		d.awaitPolls(t, 2)
		m := d.message(t, topic, 0, 0)
		require.Equal(t, []string{strings.ToLower(method), strconv.Itoa(7 + i)}, []string{m.Compression, string(m.Body)})
		require.Equal(t, []string{strconv.Itoa(7 + i)}, m.Keys)
	}
}
