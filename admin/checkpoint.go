package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/checkpoint"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/words"
)

const methodFindCheckpoint cluster.Method[checkpointQuery, checkpoint.Past] = "find-checkpoint"

const findCheckpointTimeout = 5 * time.Second

type checkpointQuery struct {
	Group string    `json:"group"`
	At    time.Time `json:"at"`
}

// takeCheckpoints runs on every node, so that losing one loses no past.
func (s *Service) takeCheckpoints(ctx context.Context) {
	ticker := time.NewTicker(s.cfg.CheckpointInterval)
	defer ticker.Stop()
	for {
		state, err := s.node.View(ctx)
		if err != nil {
			return
		}
		if err := s.cfg.Checkpoints.Save(state, time.Now()); err != nil {
			s.cfg.Logger.Warn("could not take a checkpoint", "error", err)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) serveFindCheckpoint(_ context.Context, query checkpointQuery) (checkpoint.Past, error) {
	return s.cfg.Checkpoints.Find(query.Group, query.At)
}

// foundCheckpoint is the best that any node has.
type foundCheckpoint struct {
	checkpoint.Past
	node   string
	missed []string
}

// findCheckpoint asks every node, since each lacks the times when it was down.
func (s *Service) findCheckpoint(ctx context.Context, query checkpointQuery) (best foundCheckpoint) {
	ctx, cancel := context.WithTimeout(ctx, findCheckpointTimeout)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	var oldest time.Time
	for _, member := range s.node.Members() {
		asking.Go(func() {
			var past checkpoint.Past
			var err error
			if member.ID == s.node.Self().ID {
				past, err = s.serveFindCheckpoint(ctx, query)
			} else {
				past, err = methodFindCheckpoint.Call(ctx, s.cfg.Transport, member, query)
			}
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				best.missed = append(best.missed, fmt.Sprintf("node %s may have a closer checkpoint, but gave none: %v", member.ID, err))
				return
			}
			if past.Time.After(best.Time) {
				best.Past, best.node = past, member.ID
			}
			if oldest.IsZero() || !past.Oldest.IsZero() && past.Oldest.Before(oldest) {
				oldest = past.Oldest
			}
		})
	}
	asking.Wait()
	best.Oldest = oldest
	slices.Sort(best.missed)
	return best
}

// Restore puts a group where it stood at the last checkpoint before a time.
func (s *Service) Restore(ctx context.Context, by Actor, request api.RestoreRequest) (api.Change, error) {
	topics, err := readTopicSet(request.Topic, request.Topics)
	if err := cmp.Or(fsm.CheckExistingGroup("group", request.Group), err); err != nil {
		return api.Change{}, err
	}
	when, err := pastTime(request)
	if err != nil {
		return api.Change{}, err
	}
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	subject := topics.of(request.Group)
	return s.carryOut(ctx, move{options: options, subject: subjectOf(request), focus: onGroups(request.Group), pins: true, ask: by.asking(request.Group), prepare: func(state *fsm.State) (prepared, error) {
		found := s.findCheckpoint(ctx, checkpointQuery{Group: request.Group, At: when})
		unselected := func(row fsm.Row) bool { return !topics.covers(row.Topic) }
		then, at := slices.DeleteFunc(found.Rows, unselected), found.Time.UTC().Format(time.RFC3339)
		switch {
		case found.Time.IsZero():
			return prepared{}, NotFound(words.Sentences(append([]string{"no checkpoint is that old", describeOldest(found.Oldest)}, found.missed...)...))
		case len(then) == 0:
			return prepared{}, NotFound(fmt.Sprintf("group %s had no offsets at the last checkpoint before that time, %s", subject, at))
		}
		for _, topic := range topics {
			if !slices.ContainsFunc(then, func(row fsm.Row) bool { return row.Topic == topic }) {
				return prepared{}, NotFound(fmt.Sprintf("group %s had no offsets at the last checkpoint before that time, %s", onTopic(request.Group, topic), at))
			}
		}
		lowered := stopAtTruncations(state, fsm.Moment{UnixMillis: found.Time.UnixMilli()}, then)
		// Rows that did not exist then come first, empty, and the others override them.
		var rows []fsm.Row
		for _, key := range state.Rows(request.Group) {
			rows = append(rows, fsm.Row{RowKey: key})
		}
		rows = append(slices.DeleteFunc(rows, unselected), then...)
		return prepared{
			groups: []string{request.Group}, note: subject + " to the checkpoint of " + at,
			edit: loading(by, fsm.ChangeCheckpoint, fsm.EncodeTables(nil, nil, rows)),
			explain: func(reply *api.Change) {
				reply.Checkpoint = &api.Checkpoint{Node: found.node, Time: found.Time.UTC()}
				reply.Warnings = slices.Concat(reply.Warnings, found.missed, truncationWarnings(lowered))
			},
		}, nil
	}})
}

// stopAtTruncations lowers the offsets that count messages which have been lost since.
func stopAtTruncations(state *fsm.State, then fsm.Moment, rows []fsm.Row) (lowered int) {
	surviving := state.Surviving(then)
	for i, row := range rows {
		rows[i].Offsets = slices.Clone(row.Offsets)
		for id, offset := range row.Offsets {
			if rows[i].Offsets[id] = surviving(fsm.QueueKey{RowKey: row.RowKey, Queue: int32(id)}, offset); rows[i].Offsets[id] < offset {
				lowered++
			}
		}
	}
	return lowered
}

func truncationWarnings(lowered int) []string {
	if lowered == 0 {
		return nil
	}
	return []string{fmt.Sprintf("messages have since been lost in %d of the queues, and there the offset goes to the truncation point instead, so that none is skipped", lowered)}
}

func pastTime(request api.RestoreRequest) (time.Time, error) {
	switch {
	case request.At.IsZero() == (request.AgoMillis == nil):
		return time.Time{}, fsm.Invalid("the request", "must hold exactly one of at and agoMillis")
	case request.AgoMillis != nil:
		return timeAgo(*request.AgoMillis)
	case time.Until(request.At) > presentSpan:
		return time.Time{}, fsm.Invalid("at", "is %s, which is in the future", request.At.Format(time.RFC3339))
	default:
		return request.At, nil
	}
}

func describeOldest(oldest time.Time) string {
	if oldest.IsZero() {
		return ""
	}
	return "the oldest is from " + oldest.UTC().Format(time.RFC3339)
}
