// Package ports keeps a listener open for each attached broker name, and publishes its address.
package ports

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/atomicfile"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
)

const portsInterval = 100 * time.Millisecond

// Range gives slot k the port First+k, and its VIP channel the one two below. The zero value means any
// free ports.
type Range struct{ First, Last int }

// ParseRange reads "FIRST-LAST", or "" as the zero value.
func ParseRange(text string) (Range, error) {
	if text == "" {
		return Range{}, nil
	}
	from, to, _ := strings.Cut(text, "-")
	first, errFirst := strconv.ParseUint(from, 10, 16)
	last, errLast := strconv.ParseUint(to, 10, 16)
	if errFirst != nil || errLast != nil || first == 0 || last < first {
		return Range{}, fmt.Errorf("%q is not a range of ports such as 20911-20930", text)
	}
	return Range{First: int(first), Last: int(last)}, nil
}

// Config describes Ports.
type Config struct {
	Node   *cluster.Node
	Logger hclog.Logger
	// File remembers the ports, so that they open again even without a quorum.
	File  string
	Range Range
	// ListenHost is bound, and AdvertiseHost given in routes.
	ListenHost, AdvertiseHost string
	// Serve starts serving the clients of a broker name.
	Serve func(name string, listener net.Listener) *remoting.Server
}

// Ports are a node's listeners, two for each broker name: the one that routes give, and its
// VIP channel's. Clients name no broker in most requests, so the port has to.
type Ports struct {
	cfg     Config
	stop    context.CancelFunc
	workers sync.WaitGroup

	// Only one goroutine touches these at a time.
	numbers   map[string]int // the port that routes give
	listeners listeners
	problems  map[string]string
}

// Open listens for the remembered broker names, and for others as they are attached.
func Open(cfg Config) (*Ports, error) {
	p := &Ports{cfg: cfg, numbers: map[string]int{}, problems: map[string]string{}}
	p.listeners = listeners{host: cfg.ListenHost, serve: cfg.Serve, byPort: map[int]*listener{}}
	data, err := os.ReadFile(cfg.File)
	if err == nil {
		err = json.Unmarshal(data, &p.numbers)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) || p.numbers == nil {
		return nil, fmt.Errorf("%s cannot be read (%v); delete it to take new ports", cfg.File, err) //nolint:errorlint // It may be nil.
	}
	for name, port := range p.numbers {
		p.note(name, p.keep(name, port, p.numbers))
	}
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	p.workers.Go(func() {
		for ok := true; ok; ok = wait.Pause(ctx, portsInterval) {
			if cfg.Node.CaughtUp() {
				p.pairSlots(ctx)
				p.follow(ctx)
			}
		}
	})
	return p, nil
}

// Close closes the listeners and their connections.
func (p *Ports) Close() {
	p.stop()
	p.workers.Wait()
	p.listeners.close()
}

// pairSlots is the leader's duty to move the broker names whose VIP channel has no port.
func (p *Ports) pairSlots(ctx context.Context) {
	node, r := p.cfg.Node, p.cfg.Range
	if r.First == 0 || node.Leader() != node.Self().ID {
		return
	}
	var moves map[string]int
	if node.Local().Read(func(state *fsm.State) { moves = state.SlotMoves() }); len(moves) == 0 {
		return
	}
	command := fsm.PairSlots{Ports: r.Last - r.First + 1}
	if refusal := command.Check(moves); refusal != nil {
		p.note("", fmt.Errorf("widen --relay-ports on every node: %w", refusal))
	} else {
		_, _ = node.Propose(ctx, command) // The next round tries again.
	}
}

func (p *Ports) follow(ctx context.Context) {
	wanted, published := map[string]int{}, map[string]string{}
	p.cfg.Node.Local().Read(func(state *fsm.State) {
		for b := range state.Brokers() {
			wanted[b.Name], published[b.Name] = p.numbers[b.Name], state.RelayAddress(b.Name, p.cfg.Node.Self().ID)
			if p.cfg.Range.First != 0 {
				wanted[b.Name] = p.cfg.Range.First + b.Slot
			}
		}
	})
	maps.DeleteFunc(p.numbers, func(name string, _ int) bool { return !hasKey(wanted, name) })
	for name := range wanted {
		err := p.ensure(name, wanted)
		address := net.JoinHostPort(p.cfg.AdvertiseHost, strconv.Itoa(p.numbers[name]))
		if p.listeners.serves(name, p.numbers[name]) && address != published[name] {
			_, failure := p.cfg.Node.Propose(ctx, fsm.Relay{Broker: name, Node: p.cfg.Node.Self().ID, Address: address})
			err = cmp.Or(err, failure)
		}
		if ctx.Err() == nil {
			p.note(name, err)
		}
	}
	// A balancer's routes give a port to its next owner at once, so it must not serve the last.
	p.listeners.expire(func(name string, port int) bool {
		claimed := port != p.numbers[name] && wantedByAnother(wanted, name, port, port+fsm.VIPDistance)
		return claimed || !hasKey(wanted, name)
	})
}

func hasKey(ports map[string]int, name string) bool {
	_, found := ports[name]
	return found
}

func wantedByAnother(wanted map[string]int, name string, ports ...int) bool {
	for other, port := range wanted {
		if other != name && slices.Contains(ports, port) {
			return true
		}
	}
	return false
}

// ensure moves a broker name to the port that it should have. Until that is open, it keeps the one that it has.
func (p *Ports) ensure(name string, wanted map[string]int) (err error) {
	r, port, current := p.cfg.Range, wanted[name], p.numbers[name]
	switch {
	case r.First != 0 && port > r.Last:
		err = fmt.Errorf("--relay-ports %d-%d has no port for slot %d; widen it", r.First, r.Last, port-r.First)
	case r.First != 0:
		err = p.keep(name, port, wanted)
	case port == 0 || p.keep(name, port, wanted) != nil || !p.listeners.serves(name, port-fsm.VIPDistance):
		port, err = p.listeners.anyPair(name)
	}
	switch {
	case port == current:
		return err
	case p.listeners.serves(name, port):
		p.numbers[name] = port
		p.cfg.Logger.Info("relaying", "broker", name, "port", port)
		data, _ := json.Marshal(p.numbers) // Numbers always encode.
		return cmp.Or(err, atomicfile.WriteBytes(p.cfg.File, data, 0o600))
	case current != 0 && !errors.Is(err, errStillRouted): // Otherwise two names could wait for each other's.
		_ = p.listeners.need(name, current) // err says more.
	}
	return err
}

// keep opens a port, and its VIP channel's unless that lies below the range or is another name's.
func (p *Ports) keep(name string, port int, wanted map[string]int) error {
	err := p.listeners.need(name, port)
	if vip := port - fsm.VIPDistance; err == nil && vip >= p.cfg.Range.First && !wantedByAnother(wanted, name, vip) {
		err = p.listeners.need(name, vip)
	}
	return err
}

// note logs a problem once, however often it recurs.
func (p *Ports) note(name string, err error) {
	if err == nil {
		delete(p.problems, name)
	} else if p.problems[name] != err.Error() {
		p.problems[name] = err.Error()
		p.cfg.Logger.Error("cannot offer a port for the broker", "broker", name, "error", err)
	}
}
