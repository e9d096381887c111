package rocketmq

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
)

// Requests to a controller, which Gantry never sends.
const (
	electMaster      remoting.Code = 1002 // CONTROLLER_ELECT_MASTER
	getSyncStateData remoting.Code = 1006 // CONTROLLER_GET_SYNC_STATE_DATA
)

// Controller is a 5.x name server that also elects the masters of its brokers.
type Controller struct {
	NameServer
	electorAddr string
}

// StartController returns once it can elect, since a broker that finds it unready tries again only after 5 s.
func StartController(tb testing.TB, jvm JVM) Controller {
	tb.Helper()
	addr := harness.FreeAddress(tb)
	c := Controller{electorAddr: addr, NameServer: StartNameServer(tb, jvm,
		"enableControllerInNamesrv=true", "controllerDLegerGroup=controller", "controllerDLegerSelfId=n0",
		"controllerDLegerPeers=n0-"+addr, "controllerStorePath="+filepath.Join(tb.TempDir(), "controller"),
		"mappedFileSize=4194304", "scanNotActiveBrokerInterval=1000")}
	await(tb, "the controller leads", func() bool {
		conn, err := remoting.Dial(tb.Context(), addr, remoting.Options{})
		if err != nil {
			return false
		}
		conn.Close()
		return callOnce(tb, addr, syncStateRequest("")).Code == remoting.Success
	})
	return c
}

// Settings put a broker under the controller. The first of a name to start becomes its master.
func (c Controller) Settings(int) []string {
	return []string{"enableControllerMode=true", "controllerAddr=" + c.electorAddr, "brokerId=-1", "brokerRole=SLAVE"}
}

// AwaitEligible returns once the controller would elect b.
func (c Controller) AwaitEligible(tb testing.TB, b *Broker) {
	tb.Helper()
	c.awaitInSync(tb, b)
}

// Elect is `mqadmin electMaster`. The old master keeps running, and becomes a slave.
func (c Controller) Elect(tb testing.TB, _, successor *Broker) {
	tb.Helper()
	reply := callOnce(tb, c.electorAddr, harness.Request(electMaster, "clusterName", ClusterName, "brokerName", successor.Name,
		"brokerId", c.awaitInSync(tb, successor), "designateElect", true, "invokeTime", 0))
	require.Equal(tb, remoting.Success, reply.Code, reply.Remark)
}

// awaitInSync returns the controller's own id for b.
func (c Controller) awaitInSync(tb testing.TB, b *Broker) (id int64) {
	tb.Helper()
	type replica struct {
		BrokerAddress string
		BrokerID      int64
		Alive         bool
	}
	await(tb, b.Addr+" is in sync", func() bool {
		var state struct {
			ReplicasInfoTable map[string]struct{ InSyncReplicas []replica }
		}
		require.NoError(tb, fastjson.Unmarshal(callOnce(tb, c.electorAddr, syncStateRequest(b.Name)).Body, &state))
		return slices.ContainsFunc(state.ReplicasInfoTable[b.Name].InSyncReplicas, func(r replica) bool {
			id = r.BrokerID
			return r.BrokerAddress == b.Addr && r.Alive
		})
	})
	return id
}

func syncStateRequest(brokerName string) *remoting.Command {
	request := harness.Request(getSyncStateData)
	request.Body = fmt.Appendf(nil, "[%q]", brokerName)
	return request
}
