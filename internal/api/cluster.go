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
	// StateHash is that of the state at AppliedIndex, if it was asked for.
	StateHash string `json:"stateHash,omitempty"`
	Error     string `json:"error,omitempty"`
}

// Leader names the node that leads.
type Leader struct {
	ID string `json:"id"`
}
