//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	binaryHeaders  = "-Drocketmq.serialize.type=ROCKETMQ"
	quickRebalance = "-Drocketmq.client.rebalance.waitInterval=3000"
	quickRenewal   = "-Drocketmq.client.rebalance.lockInterval=2000"
)

// The client libraries. A JVM has one header encoding, and Go writes only JSON.
var (
	java4       = javaDriver("java4", v4, quickRebalance, quickRenewal)
	java5       = javaDriver("java5", v5, quickRebalance, quickRenewal)
	java4Binary = javaDriver("java4-binary", v4, quickRebalance, quickRenewal, binaryHeaders)
	java5Binary = javaDriver("java5-binary", v5, quickRebalance, quickRenewal, binaryHeaders)
	golang      = goDriver()

	libraries    = []*driver{java4, java5, golang}
	allEncodings = []*driver{java4, java5, java4Binary, java5Binary, golang}
)

// librariesFor deals them out to the releases under -one-release-each.
func librariesFor(r release) (dealt []*driver) {
	for i, library := range libraries {
		if !*oneReleaseEach || releases[i%len(releases)] == r {
			dealt = append(dealt, library)
		}
	}
	return dealt
}

// kind is a way of using a client library.
type kind string

const (
	push         kind = "push"
	litePull     kind = "lite-pull" // in Go, the polling pull consumer
	orderly      kind = "orderly"
	broadcasting kind = "broadcasting"
	producer     kind = "producer"
)

// orders is the topic that every client uses.
const orders = "orders"

var instances atomic.Int64

// client is a running consumer or producer.
type client struct {
	library  *driver
	instance string // the part of its client id that the test chose
}

func startClient(t *testing.T, library *driver, k kind, nameServer, group string) client {
	t.Helper()
	c := client{library, fmt.Sprintf("%s-%03d", library.name, instances.Add(1))}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s logs under %s", c.instance, library.home())
		}
		c.stop(t)
	})
	_, err := library.do("start", c.instance, string(k), nameServer, group, orders)
	require.NoError(t, err)
	return c
}

// stop shuts the client down in good order. It may be called again.
func (c client) stop(t *testing.T) {
	t.Helper()
	_, err := c.library.do("stop", c.instance)
	require.NoError(t, err)
}

// queues returns the ids of the queues that the consumer itself says it reads, in order.
func (c client) queues(t require.TestingT) []int {
	text, err := c.library.do("queues", c.instance)
	require.NoError(t, err)
	var ids []int
	for word := range strings.FieldsSeq(text) {
		id, err := strconv.Atoi(word)
		require.NoError(t, err)
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return ids
}

// idAmong picks this client's id out of a member list.
func (c client) idAmong(ids []string) string {
	for _, id := range ids {
		if strings.Contains(id, "@"+c.instance) {
			return id
		}
	}
	return ""
}
