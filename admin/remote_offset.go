package admin

import (
	"math"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// commitOffset serves 15. Like a 4.x broker it takes any topic and group, since
// consumers never see a refusal. Go's -1, for "none yet", is not stored.
func (s *session) commitOffset(request *remoting.Request) {
	if commit, ok := s.readCommit(request); ok {
		s.unlessOvertaken(request, commit, func() { s.commitFor(request, commit, func(err error) { request.Reply(replyTo(err)) }) })
	}
}

// readCommit answers a request of code 15 that is faulty, or has nothing to store.
func (s *session) readCommit(request *remoting.Request) (_ fsm.Commit, ok bool) {
	fields := s.reader(request)
	key, offset := fields.queue(), fields.number("commitOffset", fsm.NoOffset, math.MaxInt64)
	if fields.err != nil || offset == fsm.NoOffset {
		request.Reply(replyTo(fields.err))
		return fsm.Commit{}, false
	}
	return fsm.Commit{QueueKey: key, Offset: offset, Sender: s.committer(key, offset)}, true
}

// commitFor stores the commit that a request of code 15 makes.
func (s *session) commitFor(request *remoting.Request, commit fsm.Commit, done func(error)) {
	s.commits.Add(1)
	finish := func(err error) {
		s.commits.Add(-1)
		done(err)
	}
	if request.Oneway {
		s.service.node.CommitOneway(s.markAdvance(commit), finish)
	} else {
		s.late.remember(commit)
		s.service.node.Commit(commit, finish)
	}
}

// commit stores one that gets no reply of its own.
func (s *session) commit(commit fsm.Commit) {
	s.commits.Add(1)
	s.service.node.CommitOneway(s.markAdvance(commit), func(error) { s.commits.Add(-1) })
}

// allOffsets serves 43.
func (c *call) allOffsets() (*remoting.Command, error) {
	state, err := c.service.view(c.ctx)
	if err != nil {
		return nil, err
	}
	return successWith(offsetTable(state, c.broker))
}

func offsetTable(state *fsm.State, broker string) body.OffsetTable {
	table := body.OffsetTable{Offsets: map[string]map[int32]int64{}}
	for row := range state.RowsOn(broker) {
		offsets := map[int32]int64{}
		for o := range state.Offsets(row.RowKey) {
			offsets[o.Queue] = o.Offset
		}
		table.Offsets[row.Topic+"@"+row.Group] = offsets
	}
	return table
}

// searchOffset serves 29.
func (c *call) searchOffset() (*remoting.Command, error) {
	unixMillis := c.fields.number("timestamp", math.MinInt64, math.MaxInt64)
	return c.queueOffset(atTime(time.UnixMilli(unixMillis)).find)
}

// maxOffset serves 30.
func (c *call) maxOffset() (*remoting.Command, error) {
	return c.queueOffset(queueEnd)
}

// minOffset serves 31.
func (c *call) minOffset() (*remoting.Command, error) {
	c.fields.topic("topic")
	c.fields.queueID()
	return success(numberField("offset", 0)), c.fields.err
}

// earliestStoreTime serves 32 as a broker does for an empty queue.
func (c *call) earliestStoreTime() (*remoting.Command, error) {
	return success(numberField("timestamp", -1)), nil
}

func (c *call) queueOffset(find func(*fsm.State, fsm.QueueKey) int64) (*remoting.Command, error) {
	key := queueKey(c.broker, "", c.fields.topic("topic"), c.fields.queueID())
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	var offset int64
	err := c.service.read(c.ctx, func(state *fsm.State) { offset = find(state, key) })
	return success(numberField("offset", offset)), err
}
