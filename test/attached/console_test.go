//go:build console

package attached_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

const hostileText = `<img/src=x/onerror=document.title=1>"'&amp;</pre><script>document.title=1</script>`

// The browser's part is test/console/attached.test.js, which asks for each act by its name.
func TestTheAttachedViewsInChromium(t *testing.T) {
	brokers := []simulator.BrokerConfig{{Name: "broker-a", Slaves: 1}, {Name: "broker-b"}}
	stage := scene.Start(t, scene.Config{Simulator: simulator.Config{Brokers: brokers}, Topics: map[string]int32{"orders": 1}, Flags: []string{"--checkpoint-interval", "250ms"}})
	s, other := orders{stage, t, stage.Queue("orders", 0)}, stage.Simulator.Broker("broker-b").Master()
	s.Append(s.q, 2)
	send := harness.Request(remoting.SendMessage, "producerGroup", "shop", "topic", "orders", "defaultTopic", "TBW102", "defaultTopicQueueNums", 4, "queueId", 0, "sysFlag", 0,
		"bornTimestamp", 1, "flag", 0, "properties", "KEYS\x01"+hostileText+"\x02TAGS\x01"+hostileText+"\x02"+hostileText+"\x01"+hostileText+"\x02")
	send.Body = []byte(hostileText + "\u202e\x1b\xff")
	harness.Dial(t, s.master().Addr()).Succeed(send)
	s.Append(s.q, 17)

	placed(s.master(), "audit", 20)
	placed(other, "audit", 0)
	other.Flush()
	shipping := s.joined("shipping", s.Relayed())
	stopShipping := shipping.Go()
	billing := s.stuckAt(s.Relayed(), 2)
	billing.Resume(scene.Queue{BrokerName: "broker-b", Topic: "orders"})
	s.awaitInSync()

	acts := map[string]func(){
		"mend-billing": func() {
			billing.Close()
			s.ConsumerWith(client.Config{ID: billing.ID, Group: "billing", Topic: "orders", Retries: true}, s.Relayed()).Go()
		},
		"stop-shipping": func() {
			stopShipping()
			require.NoError(t, shipping.Leave(t.Context()))
		},
		"rewind-audit": func() {
			s.master().Commit("audit", "orders", 0, 15)
			s.AwaitPoll()
		},
		"fail-over": func() {
			old := s.master()
			s.slave().SyncMetadata()
			s.Broker().Failover()
			old.Start()
			s.AwaitPoll()
		},
		"crash-broker-b": func() {
			other.Send("orders", 0, "1", "2", "3", "4")
			other.Commit("audit", "orders", 0, 4)
			s.AwaitPoll()
			other.Crash()
		},
		"start-broker-b": other.Start,
	}
	// Only the test's goroutine may act on the scene.
	asked, done := make(chan func()), make(chan error, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		for _, act := range []func(){acts[r.URL.Path[1:]], func() {}} { // The second is taken once the first has ended.
			select {
			case asked <- act:
			case <-t.Context().Done():
			}
		}
	}))
	t.Cleanup(server.Close)

	cmd := exec.CommandContext(t.Context(), "node", "--test", "--test-reporter=spec", "attached.test.js")
	cmd.Dir, cmd.Stdout, cmd.Stderr = "../console", os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "CONSOLE_URL="+s.Nodes[0].URL(""), "STAGE_URL="+server.URL, "HOSTILE="+hostileText)
	go func() { done <- cmd.Run() }()
	for {
		select {
		case act := <-asked:
			act()
		case err := <-done:
			require.NoError(t, err)
			return
		}
	}
}
