//go:build interop

package interop

import (
	"sync"
	"testing"

	"github.com/gantrymq/gantry/test/harness"
)

var warmedUp sync.Once

// warmUp has each shared JVM load its classes, one after another and before any
// scenario. Doing that all at once takes longer than a client's first call may.
func warmUp(t *testing.T) {
	t.Helper()
	warmedUp.Do(func() {
		node := harness.StartCluster(t, 1).Nodes[0]
		defer node.Kill()
		g := &target{nameServer: node.Addr, broker: node.Addr}
		g.createTopic(t, orders, 1)
		for _, library := range []*driver{java4, java5, java4Binary, java5Binary} {
			startClient(t, library, push, node.Addr, "warm-up").stop(t)
		}
		for _, r := range releases {
			tools{g, r}.try(t, "topicRoute -t "+orders)
		}
	})
}
