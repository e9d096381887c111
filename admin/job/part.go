package job

import (
	"context"
	"time"

	"github.com/gantrymq/gantry/admin/deadletter"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/record"
)

const (
	// stepTime and maxStepMessages bound what a new leader repeats.
	stepTime        = 250 * time.Millisecond
	maxStepMessages = 100
	// settleTime is by when a master's slaves and disk have the copies that it took.
	settleTime = 5 * time.Second
)

// follow goes back to the settled cursor under a new master, which may lack the last one's last copies.
func follow(part *fsm.Part, state *fsm.State, now time.Time) {
	if b, _ := state.Broker(part.Broker); b.Since != part.Run {
		part.Run, part.Now, part.Marked = b.Since, part.Settled, part.Settled
	}
	if now.Sub(time.UnixMilli(part.MarkedMillis)) >= settleTime {
		part.Settled, part.Marked, part.MarkedMillis = part.Marked, part.Now, now.UnixMilli()
	}
}

// turns picks the part for each step. It moves on from one that fails, so that it does not hold up the others.
type turns int

// work does one step's worth on an unfinished part, if there is one.
func (t *turns) work(parts []fsm.Part, do func(*fsm.Part) error) (worked bool, err error) {
	var unfinished []*fsm.Part
	for i, part := range parts {
		if part.Next() < part.End {
			unfinished = append(unfinished, &parts[i])
		}
	}
	if len(unfinished) == 0 {
		return false, nil
	}
	part := unfinished[int(*t)%len(unfinished)]
	if err = do(part); err != nil {
		*t++
		part.MarkedMillis = time.Now().UnixMilli() // Nothing settles on a master that may be gone.
	}
	return true, err
}

// advance offers a part's next messages one at a time, so that they keep their order and a failure repeats only its own.
func advance(ctx context.Context, from deadletter.Reader, topic string, part *fsm.Part, offer func(record.Record) (sent bool, _ error)) error {
	start, sentBefore := time.Now(), part.Now.Sent
	for m, err := range deadletter.ScanQueue(ctx, from, topic, part.Queue, part.Next(), part.End) {
		if err != nil {
			return err
		}
		sent, err := offer(m)
		if err != nil {
			return err
		} else if sent {
			part.Now.Sent++
		}
		if part.Now.Read = m.Offset + 1 - part.From; time.Since(start) > stepTime || part.Now.Sent-sentBefore >= maxStepMessages {
			return nil
		}
	}
	part.Now.Read = part.End - part.From
	return nil
}
