package web

import (
	"cmp"
	"math"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

func showMessage(r request) (api.Message, error) {
	queue, badQueue := readNumber("queue", r.query("queue"), fsm.MaxQueues-1)
	offset, badOffset := readNumber("offset", r.query("offset"), math.MaxInt64)
	if err := cmp.Or(badQueue, badOffset); err != nil {
		return api.Message{}, err
	}
	return r.service.ShowMessage(r.Context(), api.QueueOffset{Queue: api.Queue{Broker: r.query("broker"), Topic: r.PathValue("topic"), ID: int32(queue)}, Offset: offset})
}

func deadLetters(r request) (api.DeadLetters, error) {
	query := admin.LetterQuery{Group: r.PathValue("group"), Broker: r.query("broker"), LetterFilter: api.LetterFilter{Topic: r.query("topic"), Key: r.query("key")}}
	var badSince, badUntil, badAll error
	query.Since, badSince = r.time("since")
	query.Until, badUntil = r.time("until")
	query.All, badAll = r.flag("all")
	limit, badLimit := readNumber("limit", cmp.Or(r.query("limit"), "100"), math.MaxInt32)
	if err := cmp.Or(badSince, badUntil, badAll, badLimit); err != nil {
		return api.DeadLetters{}, err
	}
	query.Limit = int(limit)
	return r.service.DeadLetters(r.Context(), query)
}

func showJob(r request) (api.Job, error) {
	id, err := readNumber("id", r.PathValue("id"), math.MaxInt64)
	if err != nil {
		return api.Job{}, err
	}
	return r.service.Job(r.Context(), uint64(id))
}

// diagnosing gives an operation the parameter blockedAfter, or 0 without it.
func diagnosing[Reply any](operation func(request, time.Duration) (Reply, error)) func(request) (Reply, error) {
	return func(r request) (reply Reply, _ error) {
		text := r.query("blockedAfter")
		after, err := time.ParseDuration(text)
		if text != "" && (err != nil || after < time.Second) {
			return reply, fsm.Invalid("blockedAfter", "is %.40q; it must be a duration of 1s or more, such as 5m", text)
		}
		return operation(r, after)
	}
}

func readNumber(name, text string, most int64) (int64, error) {
	if text == "" {
		return 0, fsm.Invalid(name, "is missing")
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > most {
		return 0, fsm.Invalid(name, "is %.40q; it must be a number from 0 to %d", text, most)
	}
	return n, nil
}
