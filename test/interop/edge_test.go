//go:build interop

package interop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gantrymq/gantry/test/harness"
)

const brokerC = "broker-c"

// The two run side by side, since both mostly wait.
func TestEdgesAndScaling(t *testing.T) {
	warmUp(t)
	together(t, map[string]func(*testing.T){"edges": triesEdges, "scaling": addsAndRetiresBrokerNames})
}

// newestInCI returns the releases for a scenario that -one-release-each leaves to 5.x.
func newestInCI() []release {
	if *oneReleaseEach {
		return []release{v5}
	}
	return releases
}

// triesEdges takes what is left of one farm from each step to the next.
func triesEdges(t *testing.T) {
	t.Helper()
	for _, r := range newestInCI() {
		t.Run(string(r), func(t *testing.T) {
			d := startThreeNames(t, r)
			t.Run("stock tools", d.servesStockTools)
			t.Run("the VIP channel", d.servesTheVIPChannel)
			t.Run("a send-back while the broker is down", d.keepsWhatCannotBeSentBack)
			t.Run("the name server is down", d.servesTheLastRealRoute)
		})
	}
}

// startThreeNames needs three, since the third's port used to be two above the first's.
func startThreeNames(t *testing.T, r release) *deployment {
	t.Helper()
	f := startFarmWith(t, r, patientBroker, brokerA, brokerB, brokerC)
	d := &deployment{farm: f, cluster: harness.NewCluster(t, 3,
		append(f.attachFlags(), "--manage", "--relay-ports", "9900-9915", "--election-timeout", "1s")...)}
	for i, n := range d.cluster.Nodes {
		n.Addr = fmt.Sprintf("127.0.%d.%d:9876", 20+slices.Index(releases, r), 11+i)
	}
	d.cluster.Start()
	f.awaitSeen(t, d.cluster)
	d.gantry = d.cluster.NameServers()
	d.awaitRelays(t)
	return d
}
