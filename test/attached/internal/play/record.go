package play

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/schedule"
	"github.com/gantrymq/gantry/test/simulator"
)

// History returns what has been recorded so far. Changes are in it once the steps have ended.
func (p *Player) History() (h history.History) {
	p.write(func(record *history.History) {
		h = *record
		h.Sent, h.Notes = maps.Clone(h.Sent), slices.Concat(h.Notes, p.recorded)
	})
	for _, g := range schedule.Groups() {
		h.Groups = append(h.Groups, p.groups[g.Name].history())
	}
	for _, pair := range p.pairs {
		h.Pairs = append(h.Pairs, p.historyOf(pair))
	}
	for _, q := range p.queues() {
		h.Final = append(h.Final, p.Held(q)...)
	}
	for _, w := range p.Simulator.Journal() {
		if w.Fields.Get(client.Mark) == "" {
			h.Writes = append(h.Writes, ownWrite(w))
		}
	}
	return h
}

func ownWrite(w simulator.Write) history.Write {
	number := func(keys ...string) int64 {
		for _, key := range keys {
			if n, err := strconv.ParseInt(w.Fields.Get(key), 10, 64); err == nil {
				return n
			}
		}
		return client.None
	}
	return history.Write{
		At: w.At, Code: w.Code, Server: w.Server, Master: w.Master, Accepted: w.Reply == remoting.Success, Raised: w.Raised, Offset: number("commitOffset", "offset"),
		Position: history.Position{Group: w.Group(), Queue: history.Queue{BrokerName: w.Broker, Topic: w.Topic(), QueueID: int32(number("queueId"))}},
	}
}

// masters may be called by any goroutine.
func (p *Player) masters() history.Masters {
	truth := history.Masters{Offsets: map[history.Position]int64{}, Topics: map[history.Topic]int64{}}
	for _, b := range p.Simulator.Brokers() {
		master := b.Master()
		for key, offset := range master.Offsets() {
			truth.Offsets[history.Position{Group: key.Group, Queue: history.Queue{BrokerName: b.Name(), Topic: key.Topic, QueueID: key.Queue}}] = offset
		}
		for name := range master.Topics() {
			var oldest int64
			if held := master.Messages(name, 0); len(held) > 0 {
				oldest = client.Number([]byte(held[0].Body))
			}
			truth.Topics[history.Topic{Broker: b.Name(), Name: name}] = oldest
		}
		truth.Groups = slices.AppendSeq(truth.Groups, maps.Keys(master.Groups()))
	}
	return truth
}

// readChanges learns from Gantry's history which requests were applied, and in which order.
func (p *Player) readChanges() {
	p.tb.Helper()
	get := func(path string, reply any) {
		p.Retry(path, func() error { return p.Leader().Call(p.tb.Context(), http.MethodGet, path, nil, reply) })
	}
	var list api.History
	get("/v1/history?limit=0", &list)
	var changes []history.Change
	p.recorded = nil
	for _, record := range slices.Backward(list.Records) {
		var applied api.Change
		get(fmt.Sprint("/v1/history/", record.ID), &applied)
		c, requested := p.requests[record.Actor]
		if c = withEffects(c, applied); requested {
			changes = append(changes, c)
		} else {
			p.recorded = append(p.recorded, history.Note{At: record.Time.Local(), Text: fmt.Sprintf("Gantry records %s: %s %v", record.Kind, record.Summary, c.Moves)})
		}
	}
	for _, asked := range p.requests {
		recorded := slices.ContainsFunc(changes, func(c history.Change) bool { return c.ID == asked.ID })
		require.True(p.tb, asked.ID == 0 || recorded, "change %d was acknowledged, and is not in the history", asked.ID)
	}
	p.write(func(h *history.History) { h.Changes = changes })
}

func withEffects(c history.Change, applied api.Change) history.Change {
	offset := func(value *int64) int64 {
		if value == nil {
			return client.None
		}
		return *value
	}
	if c.ID = applied.ID; applied.Time.After(c.To) { // It outlived its call.
		c.To = applied.Time
	}
	for _, m := range applied.Moves {
		q := history.Queue{BrokerName: m.Broker, Topic: m.Topic, QueueID: m.ID}
		c.Moves = append(c.Moves, history.Move{Position: history.Position{Group: m.Group, Queue: q}, Old: offset(m.Old), New: offset(m.New)})
	}
	for _, config := range applied.Configs {
		switch topic := (history.Topic{Broker: config.Scope, Name: config.Name}); {
		case config.Type != "topic":
		case string(config.New) != "null":
			c.Created = append(c.Created, topic)
		case c.Kind == history.Delete, c.Kind == history.Undo:
			c.Deleted = append(c.Deleted, topic)
		}
	}
	return c
}
