package link

import (
	"sync"
	"sync/atomic"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// Client is the Link of a client's connection, which lists the client on the broker for as
// long as it is the connection that relays it.
type Client struct {
	*Link
	name     string
	presence *Presence
	handle   *channels.Handle

	mu     sync.Mutex // Orders the changes of relays.
	relays atomic.Bool

	masterHangs atomic.Bool
	slave       atomic.Pointer[slaveLink]
}

// Heartbeat passes on a heartbeat that the connection has joined by, if it relays the client.
// Otherwise done gets no reply and no error.
func (c *Client) Heartbeat(request *remoting.Command, done func(*remoting.Command, error)) {
	c.mu.Lock()
	if !c.relays.Load() && c.presence.isEntry(c.name) && !c.handle.Outranked() {
		c.setRelaying(true)
	}
	c.mu.Unlock()
	c.IfRelaying(request, done)
}

// IfRelaying passes on a request about membership, as Heartbeat does.
func (c *Client) IfRelaying(request *remoting.Command, done func(*remoting.Command, error)) {
	if c.relays.Load() {
		if slave := c.slave.Load(); slave != nil {
			slave.Pass(request, ignoreReply)
		}
		c.Pass(request, done)
	} else {
		done(nil, nil)
	}
}

// NoteTraffic makes this the relaying connection: clients send their traffic to id 0 of their route,
// whichever node that was when they last asked.
func (c *Client) NoteTraffic() {
	if c.relays.Load() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.relays.Load() {
		c.setRelaying(true)
		c.announce()
	}
}

func (c *Client) setRelaying(relays bool) {
	c.relays.Store(relays)
	c.handle.SetRelaying(relays)
}

func (c *Client) heartbeat() *remoting.Command {
	if !c.relays.Load() {
		return nil
	}
	return heartbeatOf(c.handle.Channels())
}

func (c *Client) announce() {
	if beat := c.heartbeat(); beat != nil {
		c.Pass(beat, ignoreReply)
	}
}

// upkeep hands the client over, takes it over from a node that has died, and lists it
// again on a broker that has restarted.
func (c *Client) upkeep(isEntry bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch relays, connected := c.relays.Load(), c.connected(); {
	case relays && c.handle.Outranked():
		c.setRelaying(false)
		for _, channel := range c.handle.Channels() {
			c.Pass(unregistration(channel), ignoreReply)
		}
	case !relays && isEntry && !c.handle.Outranked() && len(c.handle.Channels()) > 0:
		c.setRelaying(true)
		c.announce()
	case relays && !connected:
		c.announce()
	}
}

// Close takes the client off the broker's lists.
func (c *Client) Close() {
	c.presence.remove(c)
	c.mu.Lock()
	c.stop()
	slave := c.slave.Swap(nil)
	c.mu.Unlock()
	if slave != nil {
		slave.Close()
	}
	c.Link.Close()
}

func ignoreReply(*remoting.Command, error) {}

// heartbeatOf rebuilds one client's heartbeat, or returns nil if it is in no group.
func heartbeatOf(memberships []*channels.Channel) *remoting.Command {
	if len(memberships) == 0 {
		return nil
	}
	first := memberships[0]
	beat := body.Heartbeat{ClientID: first.ClientID}
	for _, c := range memberships {
		if c.Group.Producer {
			beat.Producers = append(beat.Producers, body.Producer{Group: c.Group.Name})
			continue
		}
		consumer := body.Consumer{Group: c.Group.Name, ConsumeMode: c.Mode.Known(c.Version)}
		for _, s := range c.Subscriptions {
			consumer.Subscriptions = append(consumer.Subscriptions, s.ForJava())
		}
		beat.Consumers = append(beat.Consumers, consumer)
	}
	data, err := fastjson.Marshal(beat)
	if err != nil {
		return nil
	}
	return &remoting.Command{Code: remoting.Heartbeat, Language: first.Language, Version: first.Version, Body: data}
}

func unregistration(c *channels.Channel) *remoting.Command {
	role := "consumerGroup"
	if c.Group.Producer {
		role = "producerGroup"
	}
	return &remoting.Command{Code: remoting.UnregisterClient, Fields: remoting.Fields{{Key: "clientID", Value: c.ClientID}, {Key: role, Value: c.Group.Name}}}
}
