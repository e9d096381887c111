package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/atomicfile"
	"github.com/gantrymq/gantry/remoting"
)

const portsInterval = 100 * time.Millisecond

// PortRange gives slot k the port First+k. The zero value means any free ports.
type PortRange struct{ First, Last int }

// ParsePortRange reads "FIRST-LAST", or "" as the zero value.
func ParsePortRange(text string) (PortRange, error) {
	if text == "" {
		return PortRange{}, nil
	}
	from, to, _ := strings.Cut(text, "-")
	first, errFirst := strconv.ParseUint(from, 10, 16)
	last, errLast := strconv.ParseUint(to, 10, 16)
	if errFirst != nil || errLast != nil || first == 0 || last < first {
		return PortRange{}, fmt.Errorf("%q is not a range of ports such as 20911-20930", text)
	}
	return PortRange{First: int(first), Last: int(last)}, nil
}

// PortsConfig describes Ports.
type PortsConfig struct {
	Node   *cluster.Node
	Logger hclog.Logger
	// File remembers the ports, so that they open again even without a quorum.
	File  string
	Range PortRange
	// ListenHost is bound, and AdvertiseHost given in routes.
	ListenHost, AdvertiseHost string
	// Serve starts serving the clients of a broker name.
	Serve func(name string, listener net.Listener) *remoting.Server
}

// Ports are a node's listeners, one for each broker name. Clients name no broker in most
// requests, so the port has to.
type Ports struct {
	cfg     PortsConfig
	stop    context.CancelFunc
	workers sync.WaitGroup

	// Only one goroutine touches these at a time.
	numbers  map[string]int
	servers  map[string]*remoting.Server
	problems map[string]string
}

// OpenPorts listens for the remembered broker names, and for others as they are attached.
func OpenPorts(cfg PortsConfig) (*Ports, error) {
	p := &Ports{cfg: cfg, numbers: map[string]int{}, servers: map[string]*remoting.Server{}, problems: map[string]string{}}
	data, err := os.ReadFile(cfg.File)
	if err == nil {
		err = json.Unmarshal(data, &p.numbers)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) || p.numbers == nil {
		return nil, fmt.Errorf("%s cannot be read (%v); delete it to take new ports", cfg.File, err) //nolint:errorlint // It may be nil.
	}
	for name, port := range maps.Clone(p.numbers) {
		p.note(name, p.open(name, port))
	}
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	p.workers.Go(func() {
		ticker := time.NewTicker(portsInterval)
		defer ticker.Stop()
		for ctx.Err() == nil {
			if cfg.Node.CaughtUp() {
				p.follow(ctx)
			}
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
	})
	return p, nil
}

// Close closes the listeners and their connections.
func (p *Ports) Close() {
	p.stop()
	p.workers.Wait()
	var closing sync.WaitGroup
	for _, server := range p.servers {
		closing.Go(func() { server.Close() })
	}
	closing.Wait()
}

func (p *Ports) follow(ctx context.Context) {
	slots, published := map[string]int{}, map[string]string{}
	p.cfg.Node.Local().Read(func(state *fsm.State) {
		for b := range state.Brokers() {
			slots[b.Name], published[b.Name] = b.Slot, state.RelayAddress(b.Name, p.cfg.Node.Self().ID)
		}
	})
	for name, server := range p.servers {
		if slot, known := slots[name]; !known || p.cfg.Range.First != 0 && p.numbers[name] != p.cfg.Range.First+slot {
			server.Close()
			delete(p.servers, name)
			delete(p.numbers, name)
		}
	}
	for name, slot := range slots {
		err := p.ensure(name, slot)
		address := net.JoinHostPort(p.cfg.AdvertiseHost, strconv.Itoa(p.numbers[name]))
		if err == nil && address != published[name] {
			_, err = p.cfg.Node.Propose(ctx, fsm.Relay{Broker: name, Node: p.cfg.Node.Self().ID, Address: address})
		}
		if ctx.Err() == nil {
			p.note(name, err)
		}
	}
}

func (p *Ports) ensure(name string, slot int) error {
	switch r := p.cfg.Range; {
	case p.servers[name] != nil:
		return nil
	case r.First == 0:
		return p.open(name, 0)
	case r.First+slot > r.Last:
		return fmt.Errorf("--relay-ports %d-%d has no port for slot %d; widen it", r.First, r.Last, slot)
	default:
		return p.open(name, r.First+slot)
	}
}

func (p *Ports) open(name string, port int) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(p.cfg.ListenHost, strconv.Itoa(port)))
	if err != nil {
		return err
	}
	p.numbers[name] = listener.Addr().(*net.TCPAddr).Port
	p.servers[name] = p.cfg.Serve(name, listener)
	p.cfg.Logger.Info("relaying", "broker", name, "address", listener.Addr())
	data, _ := json.Marshal(p.numbers) // Numbers always encode.
	return atomicfile.WriteBytes(p.cfg.File, data)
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
