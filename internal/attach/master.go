package attach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/wait"
)

// roleTimeout is how long a server that hangs can delay the search for its successor.
const roleTimeout = 700 * time.Millisecond

var (
	errNoMaster = errors.New("none of its servers is the master")
	errHangs    = errors.New("its master does not answer")
)

// masterChoice is the server that one node takes for a broker name's master.
type masterChoice struct {
	// address is blank if the last master has become a slave, and no other has appeared.
	address string
	epoch   int64
}

// datedChoice has the master that was registered when the choice was begun.
type datedChoice struct {
	masterChoice
	registered string
	// demoted is the one that the name servers still list as the master, if it says that it is a slave.
	demoted string
}

type role int

const (
	silent role = iota
	slave
	master
	// secretive will not say, so the name servers' word stands.
	secretive
)

// askRole asks a server itself, since a name server may list a master for minutes after its end.
func askRole(ctx context.Context, client *rocketmq.Client, name string) (role, error) {
	switch settings, err := client.Settings(ctx); {
	case rocketmq.Refused(err):
		return secretive, nil
	case err != nil:
		return silent, err
	case settings.Broker == "": // Gantry's own ports give no name, and are refused for what they are.
		return secretive, nil
	case settings.Master && settings.Broker == name:
		return master, nil
	default:
		return slave, nil
	}
}

// checkRole fails unless the server at the other end of a connection is the master now.
func checkRole(ctx context.Context, client *rocketmq.Client, name string) error {
	r, err := askRole(ctx, client, name)
	if r == slave {
		return fmt.Errorf("%s is no longer the master", client.Address)
	}
	return err
}

// followMasters runs on every node, so that traffic finds a new master without a quorum. Each broker
// name is followed apart, so that one which hangs delays no other.
func (rc *Reconciler) followMasters(ctx context.Context) {
	var following sync.WaitGroup
	defer following.Wait()
	followers := map[string]context.CancelFunc{}
	for ok := true; ok; ok = wait.Pause(ctx, directoryInterval/5) {
		names := rc.names()
		for name, stop := range followers {
			if !slices.Contains(names, name) {
				stop()
				delete(followers, name)
			}
		}
		for _, name := range names {
			if followers[name] == nil {
				ctx, stop := context.WithCancel(ctx)
				followers[name] = stop
				following.Go(func() { rc.followMaster(ctx, name) })
			}
		}
	}
}

func (rc *Reconciler) followMaster(ctx context.Context, name string) {
	defer rc.setChoice(name, nil)
	for ctx.Err() == nil {
		began, choice := time.Now(), datedChoice{registered: rc.known(name).Master.Address}
		var asked []candidate
		choice.masterChoice, asked = rc.keepOrElect(ctx, name)
		if listed := rc.Directory.Listing(name).Master; slices.ContainsFunc(asked, func(c candidate) bool { return c.address == listed && c.role == slave }) {
			choice.demoted = listed
		}
		rc.setChoice(name, &choice)
		wait.Pause(ctx, directoryInterval-time.Since(began))
	}
}

// setChoice replaces the whole table, which every relayed request reads. nil withdraws a choice.
func (rc *Reconciler) setChoice(name string, choice *datedChoice) {
	rc.mu.Lock()
	defer rc.mu.Unlock()
	chosen := map[string]datedChoice{}
	if before := rc.masters.Load(); before != nil {
		maps.Copy(chosen, *before)
	}
	if delete(chosen, name); choice != nil {
		chosen[name] = *choice
	}
	rc.masters.Store(&chosen)
}

func (rc *Reconciler) choice(name string) masterChoice {
	known := rc.known(name)
	if chosen := rc.masters.Load(); chosen != nil {
		switch choice, made := (*chosen)[name]; {
		case made && choice.registered != "" && choice.registered != known.Master.Address && choice.address == choice.registered:
			return masterChoice{address: known.Master.Address, epoch: choice.epoch} // The leader has found its successor first.
		case made:
			return choice.masterChoice
		}
	}
	return masterChoice{address: rc.Directory.Listing(name).MasterOr(known.Master.Address), epoch: known.Version.Epoch}
}

// candidate is a server with what it says of itself.
type candidate struct {
	masterChoice
	role role
}

// keepOrElect asks only the incumbent, for as long as it and the name servers agree.
func (rc *Reconciler) keepOrElect(ctx context.Context, name string) (masterChoice, []candidate) {
	listing, known, incumbent := rc.Directory.Listing(name), rc.known(name), rc.choice(name)
	if listing.Master != incumbent.address || listing.Master == "" || listing.Disputed {
		return rc.electAnew(ctx, name, nil)
	}
	asked := rc.canvass(ctx, name, []string{incumbent.address})
	if asked[0].role < master {
		return rc.electAnew(ctx, name, asked)
	}
	if known.Master.Address == incumbent.address && known.Version != (fsm.TableVersion{}) {
		incumbent.epoch = known.Version.Epoch
	}
	return incumbent, asked
}

// electAnew asks every server that has not been asked already.
func (rc *Reconciler) electAnew(ctx context.Context, name string, asked []candidate) (masterChoice, []candidate) {
	listing, known, incumbent := rc.Directory.Listing(name), rc.known(name), rc.choice(name)
	var addresses []string // in order of preference
	for _, address := range slices.Concat([]string{listing.Master, incumbent.address, known.Master.Address}, listing.Slaves, known.Slaves) {
		if address != "" && !slices.Contains(addresses, address) && !slices.ContainsFunc(asked, func(c candidate) bool { return c.address == address }) {
			addresses = append(addresses, address)
		}
	}
	asked = append(asked, rc.canvass(ctx, name, addresses)...)
	return elect(asked, listing, incumbent), asked
}

// elect takes the master of the highest epoch. One of a lower epoch than the incumbent's has
// been frozen and does not know better, unless every name server lists it.
func elect(candidates []candidate, listing rocketmq.Listing, incumbent masterChoice) masterChoice {
	var best *candidate
	for i, c := range candidates {
		listed := c.address == listing.Master
		current := c.epoch >= incumbent.epoch || c.address == incumbent.address || listed && !listing.Disputed
		if (c.role == master && current || c.role == secretive && listed) && (best == nil || c.epoch > best.epoch) {
			best = &candidates[i]
		}
	}
	roleOf := func(address string) role {
		if i := slices.IndexFunc(candidates, func(c candidate) bool { return c.address == address }); i >= 0 {
			return candidates[i].role
		}
		return slave
	}
	switch {
	case best != nil:
		return best.masterChoice
	case roleOf(incumbent.address) != slave:
		return incumbent
	case roleOf(listing.Master) == silent: // To dial it gives the error that says most.
		return masterChoice{address: listing.Master, epoch: incumbent.epoch}
	default:
		return masterChoice{epoch: incumbent.epoch}
	}
}

func (rc *Reconciler) canvass(ctx context.Context, name string, addresses []string) []candidate {
	candidates, _ := forEach(ctx, addresses, func(ctx context.Context, address string) (candidate, error) {
		c := candidate{masterChoice: masterChoice{address: address}}
		brief, cancel := context.WithTimeout(ctx, roleTimeout)
		defer cancel()
		client, err := rc.Pool.Get(brief, address)
		if err == nil {
			c.role, _ = askRole(brief, client, name)
		}
		// The epoch comes only with the whole table of topics, so the incumbent's is not asked again.
		if incumbent := rc.choice(name); c.role == master && address == incumbent.address {
			c.epoch = incumbent.epoch
		} else if c.role == master {
			ctx, cancel := context.WithTimeout(ctx, slaveTimeout)
			defer cancel()
			version, _ := client.TopicsVersion(ctx) // Without one it is the lowest.
			c.epoch = version.Epoch
		}
		return c, nil
	})
	return candidates
}

// MasterAddress returns where a broker name's master is, or "".
func (rc *Reconciler) MasterAddress(name string) string { return rc.choice(name).address }

// Hangs reports whether a broker name's master is frozen or cut off.
func (rc *Reconciler) Hangs(name string) bool { return rc.Pool.Hangs(rc.MasterAddress(name)) }

// Master returns the shared connection to a broker name's master.
func (rc *Reconciler) Master(ctx context.Context, name string) (*rocketmq.Client, error) {
	address := rc.MasterAddress(name)
	if address == "" {
		return nil, errNoMaster
	}
	return rc.Pool.Get(ctx, address)
}

// listing is the name servers', put right by what the servers say of themselves.
func (rc *Reconciler) listing(name string) rocketmq.Listing {
	listed, known := rc.Directory.Listing(name), rc.known(name)
	l := rocketmq.Listing{Name: rocketmq.Name{Broker: name, Cluster: cmp.Or(listed.Cluster, known.Cluster)}, Master: rc.MasterAddress(name)}
	if l.Slaves = slices.Clone(listed.Slaves); listed.Broker == "" {
		l.Slaves = slices.Clone(known.Slaves)
	}
	if chosen := rc.masters.Load(); chosen != nil && listed.Master != "" && (*chosen)[name].demoted == listed.Master {
		l.Slaves = sorted.Set(append(l.Slaves, listed.Master))
	}
	l.Slaves = slices.DeleteFunc(l.Slaves, func(address string) bool { return address == l.Master })
	return l
}
