package channels

import "cmp"

// A consumer sends its heartbeats to every node, and a broker would list it once for each
// that passed them on. So one of its connections is the carrier for that broker.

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

// rival returns the highest carrier for this client and broker on another node, or nil.
// One on this node is a dead connection or another process, which a broker lists too.
func (h *Handle) rival() (best *Channel) {
	for _, own := range h.channels() {
		for _, c := range h.registry.groups[own.Group][own.ClientID] {
			if c.Carrier != 0 && c.Broker == own.Broker && c.Node != own.Node && (best == nil || c.outranks(best.Carrier, best.Node)) {
				best = c
			}
		}
	}
	return best
}

func (c *Channel) outranks(carrier uint64, node string) bool {
	return cmp.Or(cmp.Compare(c.Carrier, carrier), cmp.Compare(c.Node, node)) > 0
}

// Outranked reports whether another node carries this client in place of this connection.
func (h *Handle) Outranked() bool {
	h.registry.mu.Lock()
	defer h.registry.mu.Unlock()
	rival := h.rival()
	return rival != nil && rival.outranks(h.carrier, h.registry.self)
}

// Carry makes this connection the carrier, or ends that.
func (h *Handle) Carry(carries bool) {
	r := h.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	switch rival := h.rival(); {
	case !carries:
		h.carrier = 0
	case rival != nil:
		h.carrier = rival.Carrier + 1
	default:
		h.carrier = 1
	}
	for _, c := range h.channels() {
		own, changed := *r.own[c.Key], *c
		changed.Carrier, own.Channel = h.carrier, &changed
		r.putOwn(&own)
	}
}
