package api

// Cluster is the state of every member, as one node sees it.
type Cluster struct {
	ID string `json:"id"`
	// Node answered the request.
	Node string `json:"node"`
	// Leader is a node id, or blank while there is none.
	Leader   string   `json:"leader"`
	Healthy  bool     `json:"healthy"`
	Problems []string `json:"problems"`
	Nodes    []Node   `json:"nodes"`
	// Mode and Balancer are in effect. They change once every node's flags ask for the same.
	Mode     Mode   `json:"mode"`
	Balancer string `json:"balancer,omitempty"`
}

// Node is one member. One that did not answer has only its id, peer address,
// vote and error.
type Node struct {
	ID string `json:"id"`
	// Role is leader, follower, candidate, learner or unreachable.
	Role          string `json:"role"`
	Voter         bool   `json:"voter"`
	Draining      bool   `json:"draining"`
	PeerAddress   string `json:"peerAddress"`
	ClientAddress string `json:"clientAddress,omitempty"`
	HTTPAddress   string `json:"httpAddress,omitempty"`
	Term          uint64 `json:"term"`
	AppliedIndex  uint64 `json:"appliedIndex"`
	// Lag counts the log entries by which the node trails the furthest one.
	Lag     uint64 `json:"lag"`
	Version string `json:"version,omitempty"`
	// Mode and Balancer are what the node's flags ask for.
	Mode     Mode   `json:"mode,omitempty"`
	Balancer string `json:"balancer,omitempty"`
	// StateHash is that of the state at AppliedIndex, if it was asked for.
	StateHash string `json:"stateHash,omitempty"`
	Error     string `json:"error,omitempty"`
}

// Leader names the node that leads.
type Leader struct {
	// ID may be left out of a request, to mean any other voter.
	ID string `json:"id,omitempty"`
}

// NewMember is a running node that is to join the cluster.
type NewMember struct {
	ID string `json:"id"`
	// PeerAddress may be blank for a replacement at the old node's address.
	PeerAddress string `json:"peerAddress,omitempty"`
}

// DrainRequest asks a node to leave the routes, serve on for a while, and stop.
type DrainRequest struct {
	ID         string `json:"id"`
	WaitMillis *int64 `json:"waitMillis,omitempty"`
}

// Membership is where a change has left a node.
type Membership struct {
	ID    string      `json:"id"`
	State MemberState `json:"state"`
}

// MemberState is a node's place in the cluster.
type MemberState string

// The states that a change can lead to.
const (
	MemberVoter    MemberState = "voter"
	MemberLearner  MemberState = "learner"
	MemberDraining MemberState = "draining"
	MemberRemoved  MemberState = "removed"
)
