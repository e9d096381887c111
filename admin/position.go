package admin

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

// presentSpan is how far back a time still means "now": mqadmin 5 reads its clock
// before it connects.
const presentSpan = 10 * time.Second

// Edge is one end of a queue.
type Edge int

// The edges. A Position without one is at a time.
const (
	AtStart Edge = iota + 1
	AtEnd
)

// Position is a place in a queue whose offset depends on the messages there.
type Position struct {
	Edge Edge
	Time time.Time
	// Past means that Time was not the present when it was asked for.
	Past bool
}

// AtTime returns the position at a time.
func AtTime(at time.Time) Position {
	if at.UnixMilli() <= 0 {
		return Position{Edge: AtStart}
	}
	return Position{Time: at, Past: time.Since(at) > presentSpan}
}

// ErrNoMessages is for a past time where there are no messages to search.
var ErrNoMessages = errors.New("Gantry stores no messages to search by time") //nolint:staticcheck // It is a name.

// destination is an api.Target that has been checked. With neither at nor offset it is a list.
type destination struct {
	words string
	at    *Position
	// offset is the same for every queue, or the shift.
	offset *int64
}

func readDestination(to api.Target) (destination, error) {
	var chosen []destination
	atTime := func(at time.Time) destination {
		return destination{words: "to " + at.UTC().Format(time.RFC3339), at: new(AtTime(at))}
	}
	if to.Earliest {
		chosen = append(chosen, destination{words: "to the earliest offset", at: &Position{Edge: AtStart}})
	}
	if to.Latest {
		chosen = append(chosen, destination{words: "to the latest offset", at: &Position{Edge: AtEnd}})
	}
	if to.Time != nil {
		chosen = append(chosen, atTime(*to.Time))
	}
	if to.AgoMillis != nil {
		at, err := timeAgo(*to.AgoMillis)
		if err != nil {
			return destination{}, err
		}
		chosen = append(chosen, atTime(at))
	}
	if to.Offset != nil {
		chosen = append(chosen, destination{words: fmt.Sprintf("to offset %d", *to.Offset), offset: to.Offset})
	}
	if to.Shift != nil {
		chosen = append(chosen, destination{words: fmt.Sprintf("by %+d", *to.Shift), offset: to.Shift})
	}
	if len(to.Offsets) > 0 {
		chosen = append(chosen, destination{words: "to listed offsets"})
	}
	if len(chosen) != 1 {
		return destination{}, fsm.Invalid("to", "must hold exactly one of earliest, latest, time, agoMillis, offset, shift and offsets")
	}
	return chosen[0], nil
}

func timeAgo(millis int64) (time.Time, error) {
	if millis < 0 || millis > math.MaxInt64/int64(time.Millisecond) {
		return time.Time{}, fsm.Invalid("agoMillis", "is %d, which is no time in the past", millis)
	}
	return time.Now().Add(-time.Duration(millis) * time.Millisecond), nil
}
