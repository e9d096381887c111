//go:build interop

package interop

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/harness"
)

// releasedConsumer runs ./gorelease, which takes any reply to a send-back for success.
type releasedConsumer struct {
	*harness.Process
	verdicts io.Writer
}

func startReleasedConsumer(t *testing.T, nameServer, topic, group string) releasedConsumer {
	t.Helper()
	home := t.TempDir()
	cmd := exec.Command(cached("gorelease"), nameServer, topic, group)
	cmd.Env = append(os.Environ(), "HOME="+home)
	verdicts, err := cmd.StdinPipe()
	require.NoError(t, err)
	return releasedConsumer{harness.StartProcess(t, cmd, filepath.Join(home, "output.log")), verdicts}
}

func (d *deployment) keepsWhatCannotBeSentBack(t *testing.T) {
	f := d.newFeed(t, "fragile", brokerC)
	f.put(t, 0, 1)
	consumers := map[string]releasedConsumer{
		"direct":  startReleasedConsumer(t, d.nameServer, f.topic, "fragile-direct"),
		"relayed": startReleasedConsumer(t, d.cluster.Nodes[0].Addr, f.topic, "fragile-relayed"),
	}
	awaitDeliveries := func(count int) {
		for _, path := range []string{"direct", "relayed"} {
			await(t, fmt.Sprintf("the %s consumer has had the message %d times", path, count), func() bool {
				return strings.Count(consumers[path].Log(), "received 0\n") >= count
			})
		}
	}
	awaitDeliveries(1)
	d.broker(brokerC).Kill()
	for _, c := range consumers {
		_, err := fmt.Fprintln(c.verdicts, "later")
		require.NoError(t, err)
	}
	awaitDeliveries(2)
	require.LessOrEqual(t, f.inGantry("fragile-relayed"), 0, "it has not committed past the message")
}
