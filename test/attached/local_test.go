package attached_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/ctl/localcluster"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

func TestALocalClusterAttachesByItsEnvironmentAndSuggestsNoChange(t *testing.T) {
	t.Parallel()
	servers := simulator.Start(t, simulator.Config{NameServers: 1, Brokers: []simulator.BrokerConfig{{Name: scene.DefaultBroker}}})
	base, ctl := harness.FreeBasePort(t), harness.Program("gantryctl")
	command := exec.Command(ctl, "local", "--dir", t.TempDir(), "--base-port", strconv.Itoa(base))
	command.Env = append(os.Environ(), "GANTRY_ATTACH="+servers.NameServerList(), "GANTRY_MANAGE=true")
	local := harness.StartProcess(t, command, filepath.Join(t.TempDir(), "log"))
	t.Cleanup(func() { local.Stop() }) // Killing it would orphan the nodes.
	local.AwaitLog("kill -9")
	require.NotContains(t, local.Log(), "offset set")

	require.EventuallyWithT(t, func(t *assert.CollectT) {
		output, err := exec.Command(ctl, "broker", "list", "--endpoints", localcluster.Endpoints(base)[0]).Output()
		assert.NoError(t, err)
		assert.Contains(t, string(output), "Mode: managed")
		assert.Contains(t, string(output), servers.Broker(scene.DefaultBroker).Master().Addr())
	}, harness.Patience, harness.Poll)
}
