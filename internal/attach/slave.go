package attach

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting"
)

var errNoSlave = errors.New("it has no slave")

// SlaveAddress returns the slave of a broker id or, as a client would choose, the next. It is blank if there is none.
func (rc *Reconciler) SlaveAddress(name string, id int64) string {
	slaves, listed := rc.listing(name).Slaves, rc.Directory.Listing(name).SlaveIDs
	ids := slices.Sorted(maps.Keys(listed))
	from, _ := slices.BinarySearch(ids, id)
	for _, id := range slices.Concat(ids[from:], ids[:from]) {
		if slices.Contains(slaves, listed[id]) {
			return listed[id]
		}
	}
	if len(slaves) > 0 { // The name servers are down, or have just restarted.
		return slaves[0]
	}
	return ""
}

// DialSlave opens a connection for a client's pulls.
func (rc *Reconciler) DialSlave(ctx context.Context, name string, id int64, callbacks remoting.Session) (*rocketmq.Client, error) {
	address := rc.SlaveAddress(name, id)
	if address == "" {
		return nil, errNoSlave
	}
	return rc.Pool.Dial(ctx, address, callbacks)
}

// Masterless reports whether the name servers send direct clients to a broker name's slaves.
func (rc *Reconciler) Masterless(name string) bool {
	listing := rc.Directory.Listing(name)
	return listing.Master == "" && len(listing.Slaves) > 0
}

// membersOnSlave asks the server by which direct members divide their queues while there is no master.
func (rc *Reconciler) membersOnSlave(ctx context.Context, name string, group channels.Group) (channels.Members, error) {
	if !rc.Masterless(name) {
		return nil, errNoSlave
	}
	ctx, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	slave, err := rc.Pool.Get(ctx, rc.SlaveAddress(name, 0))
	if err != nil {
		return nil, err
	}
	list, err := slave.Consumers(ctx, group.Name)
	return consumersOf(channels.Channel{Key: channels.Key{Group: group}, Broker: name}, list), err
}
