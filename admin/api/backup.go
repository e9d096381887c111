package api

import "time"

// Backup describes a backup file that has been verified.
type Backup struct {
	Format    int       `json:"format"`
	Cluster   string    `json:"cluster"`
	Node      string    `json:"node"`
	Version   string    `json:"version"`
	Time      time.Time `json:"time"`
	Index     uint64    `json:"index"`
	StateHash string    `json:"stateHash"`
	Bytes     int       `json:"bytes"`
	Topics    int       `json:"topics"`
	Groups    int       `json:"groups"`
	Offsets   int       `json:"offsets"`
	Changes   int       `json:"changes"`
}

// Recovery describes the data directory of a node that is to go on alone.
type Recovery struct {
	Node        string `json:"node"`
	PeerAddress string `json:"peerAddress"`
	Cluster     string `json:"cluster"`
	Term        uint64 `json:"term"`
	Index       uint64 `json:"index"`
	Applied     bool   `json:"applied"`
}
