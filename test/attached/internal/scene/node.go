package scene

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/internal/network"
)

// Node is a member whose links to its peers can be cut. Its account on the brokers is its
// ID, so the simulator can tell the nodes apart.
type Node struct {
	*harness.Node
	// FirstRelayPort starts its --relay-ports, of which there are RelayPorts.
	FirstRelayPort int

	scene          *Scene
	frozen, cutOff bool
	relays         map[string]string
}

func (s *Scene) newNode(member *harness.Node) *Node {
	n := &Node{Node: member, FirstRelayPort: freePorts(s.tb), scene: s, relays: map[string]string{}}
	hidden, credentials := harness.FreeAddress(s.tb), filepath.Join(s.cluster.Dir, n.ID+".yml")
	s.Network.Proxy(n.ID, n.PeerAddr, hidden)
	require.NoError(s.tb, os.WriteFile(credentials, fmt.Appendf(nil, "accessKey: %s\nsecretKey: secret-of-%s\n", n.ID, n.ID), 0o600))
	n.Flags = []string{"--peer-listen", hidden, "--attach", s.Simulator.NameServerList(), "--attach-interval", "100ms", "--drain-timeout", "0", "--broker-credentials", credentials}
	if !s.cfg.ReadOnly {
		// Clients have no accounts here, and every port is on loopback.
		n.Flags = append(n.Flags, "--manage", "--insecure", "--relay-ports", fmt.Sprintf("%d-%d", n.FirstRelayPort, n.FirstRelayPort+RelayPorts-1))
	}
	n.Flags = append(n.Flags, s.cfg.Flags...)
	return n
}

// Kill is kill -9, and ends a freeze too.
func (n *Node) Kill() {
	n.Node.Kill()
	n.frozen = false
}

// Freeze stops the process. Its sockets go on taking connections and bytes.
func (n *Node) Freeze() {
	n.scene.tb.Helper()
	if !n.frozen {
		n.Node.Freeze()
		n.frozen = true
	}
}

// Thaw lets a frozen process go on.
func (n *Node) Thaw() {
	n.Signal(syscall.SIGCONT)
	n.frozen = false
}

// CutOff holds back everything between this node and its peers. Clients and brokers still reach it.
func (n *Node) CutOff() {
	n.cutOff = true
	n.scene.applyCuts()
}

// Rejoin ends CutOff.
func (n *Node) Rejoin() {
	n.cutOff = false
	n.scene.applyCuts()
}

func (s *Scene) applyCuts() {
	cut := map[network.Link]bool{}
	for _, from := range s.Nodes {
		for _, to := range s.Nodes {
			cut[network.Link{From: from.ID, To: to.ID}] = from.cutOff || to.cutOff
		}
	}
	s.Network.Change(func(rules *network.Rules) { rules.Cut = cut })
}

// Relay returns the address at which this node relays a broker name. Only the first call
// for a name needs a quorum.
func (n *Node) Relay(broker string) string {
	n.scene.tb.Helper()
	n.scene.Await(n.ID+" to relay "+broker, func() bool {
		if nodes := n.scene.Reachable(); n.relays[broker] == "" && len(nodes) > 0 {
			var list api.Brokers
			nodes[0].Get("/v1/brokers", &list)
			n.scene.noteRelays(list)
		}
		return n.relays[broker] != ""
	})
	return n.relays[broker]
}

func (s *Scene) noteRelays(list api.Brokers) {
	for _, n := range s.Nodes {
		for _, b := range list.Brokers {
			if i := slices.IndexFunc(b.Relays, n.relaysAt); i >= 0 {
				n.relays[b.Name] = b.Relays[i]
			}
		}
	}
}

func (n *Node) relaysAt(address string) bool {
	parsed, err := netip.ParseAddrPort(address)
	port := int(parsed.Port())
	return err == nil && n.FirstRelayPort <= port && port < n.FirstRelayPort+RelayPorts
}

// Call makes a request of the HTTP API, with a JSON body unless request is nil, and decodes
// the answer into reply unless that is nil. A refusal is an *api.Error. Any goroutine may call it.
func (n *Node) Call(ctx context.Context, method, path string, request, reply any) error {
	return n.CallAs(ctx, "", method, path, request, reply)
}

// CallAs is Call under a name, which the history of changes shows.
func (n *Node) CallAs(ctx context.Context, actor, method, path string, request, reply any) error {
	var body io.Reader
	if request != nil {
		data, err := json.Marshal(request)
		if err != nil {
			return err
		}
		body = bytes.NewReader(data)
	}
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	call, err := http.NewRequestWithContext(ctx, method, n.URL(path), body)
	if err != nil {
		return err
	}
	call.Header.Set(api.ActorHeader, actor)
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Do(call)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := new(api.Error)
		if err := json.NewDecoder(response.Body).Decode(refusal); err != nil {
			return fmt.Errorf("status %d: %w", response.StatusCode, err)
		}
		return refusal
	}
	if reply == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(reply)
}
