package metrics

import (
	"slices"
	"strconv"

	"github.com/gantrymq/gantry/remoting"
)

// otherCode is the label of every code that is not listed here. Peers choose the codes, and
// would otherwise choose how many series there are.
const otherCode = "other"

// replyCodes are sorted. The numbers are replies that only a relayed broker sends: an illegal message,
// a pull's stale subscription, too many waiting pops, and flow control.
var replyCodes = [...]remoting.Code{
	remoting.Success, remoting.SystemError, remoting.SystemBusy, remoting.NotSupported,
	remoting.FlushDiskTimeout, remoting.SlaveNotAvailable, remoting.FlushSlaveTimeout, 13,
	remoting.ServiceNotAvailable, remoting.NoPermission, remoting.TopicNotExist, remoting.PullNotFound,
	remoting.PullRetryImmediately, remoting.PullOffsetMoved, remoting.QueryNotFound, 24, 25, remoting.GroupNotExist,
	remoting.InvalidParameter, remoting.ConsumerNotOnline, remoting.ConsumeTimeout, 209, remoting.PollingTimeout, 215,
}

// replyPlace returns a code's index, or len(replyCodes) for one that is not listed.
func replyPlace(code remoting.Code) int {
	if i, listed := slices.BinarySearch(replyCodes[:], code); listed {
		return i
	}
	return len(replyCodes)
}

func replyLabel(place int) string {
	if place == len(replyCodes) {
		return otherCode
	}
	return strconv.Itoa(int(replyCodes[place]))
}
