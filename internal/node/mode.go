package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/atomicfile"
	"github.com/gantrymq/gantry/internal/attach"
)

// modeRecord lets a node go on in the agreed mode when its own flags ask for another.
type modeRecord struct {
	cluster.Agreement
	// The rest is from the last start that had these flags.
	Attach     string `json:"attach,omitempty"`
	RelayPorts string `json:"relayPorts,omitempty"`
	Signs      bool   `json:"signs,omitempty"`
	TLS        bool   `json:"tls,omitempty"`
}

func (c Config) mode() cluster.Mode {
	return cluster.Mode{Attached: c.Attach != "", Manage: c.Manage, Balancer: c.Balancer}
}

func (c Config) modeFile() string { return filepath.Join(c.DataDir, "mode.json") }

func (c Config) readMode() (record modeRecord, _ error) {
	data, err := os.ReadFile(c.modeFile())
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return record, fmt.Errorf("%s cannot be read; delete it to take the mode from the other nodes: %w", c.modeFile(), err)
	}
	return record, nil
}

// in returns the flags with which the node runs in the agreed mode, or why it cannot.
func (c Config) in(agreed modeRecord) (Config, error) {
	switch {
	case agreed.Epoch == 0 || agreed.Mode == c.mode():
		return c, nil
	case !agreed.Attached:
		c.Attach, c.RelayPorts, c.Proxies, c.BrokerCredentials, c.BrokerTLS = "", "", "", "", BrokerTLS{}
	case agreed.Attach == "":
		return c, errors.New("it has never had --attach")
	case agreed.Signs && c.BrokerCredentials == "":
		return c, errors.New("it lacks --broker-credentials")
	case agreed.TLS && !c.BrokerTLS.on(): // It must not fall back on plain connections.
		return c, errors.New("it lacks its flags for TLS to the brokers")
	default:
		c.Attach, c.RelayPorts = agreed.Attach, cmp.Or(c.RelayPorts, agreed.RelayPorts)
	}
	c.Manage, c.Balancer = agreed.Manage, agreed.Balancer
	return c, c.Check()
}

// modeTracker says in which mode a node is to run: the last that all members agreed on.
type modeTracker struct {
	flags  Config
	member *cluster.Node
	log    hclog.Logger
	record modeRecord
}

// duty is what a node is to do for now.
type duty struct {
	// Config is blank while it stands aside.
	Config
	// aside says why it cannot run in the cluster's mode, and so serves nobody.
	aside string
}

func (k *modeTracker) next(ctx context.Context) (duty, error) {
	agreed, unanimous := k.member.Agree(ctx)
	if err := k.remember(agreed); err != nil {
		return duty{}, err
	}
	cfg, err := k.flags.in(k.record)
	if err == nil && cfg.Attach == "" && k.hasBrokers() {
		if agreed.Epoch == 0 {
			err = errors.New("the cluster has attached brokers, and it lacks --attach")
		} else if unanimous && k.member.Leader() == k.flags.ID {
			attach.Detach(ctx, k.member, k.log)
		}
	}
	next := duty{Config: cfg}
	if err != nil {
		next = duty{aside: "this node serves nobody until all members have the same --attach, --manage and --balancer: " + err.Error()}
	}
	return next, nil
}

func (k *modeTracker) remember(agreed cluster.Agreement) error {
	record := k.record
	if record.Agreement = agreed; k.flags.Attach != "" {
		record.Attach, record.Signs, record.TLS = k.flags.Attach, k.flags.BrokerCredentials != "", k.flags.BrokerTLS.on()
	}
	if k.flags.Manage {
		record.RelayPorts = k.flags.RelayPorts
	}
	if record == k.record {
		return nil
	}
	k.record = record
	data, _ := json.Marshal(record) // It always encodes.
	return atomicfile.WriteBytes(k.flags.modeFile(), data, 0o600)
}

func (k *modeTracker) hasBrokers() (has bool) {
	k.member.Local().Read(func(state *fsm.State) {
		for range state.Brokers() {
			has = true
			break
		}
	})
	return has
}
