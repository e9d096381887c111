package cluster

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/fsm"
)

const maxIDLength = 64

// Member is a node as its peers reach it.
type Member struct {
	ID      string `json:"id"`
	Address string `json:"address"`
}

// CheckID reports a node id that is not usable.
func CheckID(id string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if id == "" || len(id) > maxIDLength || strings.Trim(id, allowed) != "" || id[0] == '.' {
		return fsm.Invalid("node id", "%.80q must be 1 to %d ASCII letters, digits or ._- and not start with a dot", id, maxIDLength)
	}
	return nil
}

// CheckAddress reports an address that another machine could not dial.
func CheckAddress(address string) error {
	host, port, err := net.SplitHostPort(address)
	number, _ := strconv.ParseUint(port, 10, 64)
	unusable := strings.ContainsFunc(host, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`",/\`, r) })
	if err != nil || host == "" || len(host) > 253 || unusable || net.ParseIP(host).IsUnspecified() || number < 1 || number > 65535 {
		return fsm.Invalid("address", "%.80q must be a host:port that others can dial", address)
	}
	return nil
}

// Members returns the latest membership that this node knows.
func (n *Node) Members() []Member {
	var members []Member
	for _, server := range n.servers() {
		members = append(members, memberOf(server))
	}
	return members
}

func (n *Node) servers() []raft.Server {
	r := n.raft.Load()
	if r == nil {
		return nil
	}
	return r.GetConfiguration().Configuration().Servers
}

func memberOf(server raft.Server) Member {
	return Member{ID: string(server.ID), Address: string(server.Address)}
}

func (n *Node) voters() []Member {
	var voters []Member
	for _, server := range n.servers() {
		if server.Suffrage == raft.Voter {
			voters = append(voters, memberOf(server))
		}
	}
	return voters
}

func indexOf(members []Member, id string) int {
	return slices.IndexFunc(members, func(m Member) bool { return m.ID == id })
}
