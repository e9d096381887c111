package admin

import (
	"fmt"
	"strings"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
)

// Health is how the real servers are. It is zero if there are none.
type Health struct {
	// Brokers has the broker names that are known or listed.
	Brokers map[string]BrokerHealth
	// NameServersUp is nil if there are none.
	NameServersUp *bool
	// Problem says why Brokers may lack some.
	Problem string
}

// BrokerHealth is how far the state can be trusted about one broker name.
type BrokerHealth struct {
	// Broker is zero until its master has been registered.
	fsm.Broker
	// ListedCluster is known from the name servers even before that.
	ListedCluster string
	Hold          fsm.HoldReason
	// Up means that the last poll succeeded, and the next is not overdue.
	Up       bool
	LastPoll time.Time
	Problem  string
	// Hangs means that the master has answered nothing for seconds. A poll takes longer to fail.
	Hangs bool
	// UnseenSlaves says, by address, why each could not be read.
	UnseenSlaves map[string]string
	Losses       int
	// Starts are the offsets of the oldest messages, by topic and then queue id, for topics that have lost some.
	Starts map[string][]int64
}

// current reports whether the stored queue ends are those of a recent poll of this master.
func (b BrokerHealth) current() bool { return b.Up && b.Name != "" && !b.Unchecked }

// lagIsKnown is false for a broker on hold too, since its offsets are not adopted.
func (b BrokerHealth) lagIsKnown() bool { return b.current() && b.Hold == "" }

func (b BrokerHealth) problem() string {
	if b.Problem == "" && b.Hangs {
		return "its master has stopped answering"
	}
	return b.Problem
}

func (b BrokerHealth) slaveWarning() string {
	var unseen []string
	for _, address := range sorted.Keys(b.UnseenSlaves) {
		unseen = append(unseen, fmt.Sprintf("slave %s cannot be read, so a failover to it could not be followed: %s", address, b.UnseenSlaves[address]))
	}
	return strings.Join(unseen, "; ")
}
