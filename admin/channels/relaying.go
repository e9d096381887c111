package channels

import "cmp"

// A consumer sends its heartbeats to every node, and a broker would list it once for each
// that passed them on. So one of its connections relays it to that broker.

// Channels returns this connection's memberships.
func (h *Handle) Channels() []*Channel {
	h.registry.mu.Lock()
	defer h.registry.mu.Unlock()
	return h.channels()
}

func (h *Handle) channels() (list []*Channel) {
	for group := range h.groups {
		if own := h.registry.own[h.key(group)]; own != nil {
			list = append(list, own.Channel)
		}
	}
	return list
}

// rival returns the highest connection that relays this client to its broker on another node, or nil.
// One on this node is a dead connection or another process, which a broker lists too.
func (h *Handle) rival() (best *Channel) {
	for _, own := range h.channels() {
		for _, c := range h.registry.groups[own.Group][own.ClientID] {
			if c.RelayRank != 0 && c.Broker == own.Broker && c.Node != own.Node && (best == nil || c.outranks(best.RelayRank, best.Node)) {
				best = c
			}
		}
	}
	return best
}

func (c *Channel) outranks(relayRank uint64, node string) bool {
	return cmp.Or(cmp.Compare(c.RelayRank, relayRank), cmp.Compare(c.Node, node)) > 0
}

// Outranked reports whether another node relays this client in place of this connection.
func (h *Handle) Outranked() bool {
	h.registry.mu.Lock()
	defer h.registry.mu.Unlock()
	rival := h.rival()
	return rival != nil && rival.outranks(h.relayRank, h.registry.self)
}

// SetRelaying makes this the connection that relays the client, or ends that.
func (h *Handle) SetRelaying(relays bool) {
	r := h.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	switch rival := h.rival(); {
	case !relays:
		h.relayRank = 0
	case rival != nil:
		h.relayRank = rival.RelayRank + 1
	default:
		h.relayRank = 1
	}
	for _, c := range h.channels() {
		own, changed := *r.own[c.Key], *c
		changed.RelayRank, own.Channel = h.relayRank, &changed
		r.putOwn(&own)
	}
}
