package web

import (
	"cmp"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

func history(r request) (api.History, error) {
	query := admin.HistoryQuery{Group: r.query("group"), Topic: r.query("topic"), Kind: r.query("kind"), Actor: r.query("actor")}
	var badPartial, badSources, badSince, badUntil, badLimit error
	query.Partial, badPartial = r.flag("partial")
	query.Sources, badSources = r.flag("sources")
	query.Since, badSince = r.time("since")
	query.Until, badUntil = r.time("until")
	if query.Limit, badLimit = strconv.Atoi(cmp.Or(r.query("limit"), "100")); badLimit != nil || query.Limit < 0 {
		badLimit = fsm.Invalid("limit", "is %.40q; it must be a count, or 0 for all", r.query("limit"))
	}
	if err := cmp.Or(badPartial, badSources, badSince, badUntil, badLimit); err != nil {
		return api.History{}, err
	}
	return r.service.History(r.Context(), query)
}

func recordedChange(r request) (api.Change, error) {
	id, err := strconv.ParseUint(r.PathValue("id"), 10, 64)
	if err != nil {
		return api.Change{}, fsm.Invalid("id", "is %.40q; it must be the number of a change", r.PathValue("id"))
	}
	return r.service.Change(r.Context(), id)
}

// time returns the zero time for an absent parameter.
func (r request) time(key string) (time.Time, error) {
	text := r.query(key)
	at, err := time.Parse(time.RFC3339, text)
	if err != nil && text != "" {
		return at, fsm.Invalid(key, "is %.40q; it must be a time such as 2026-01-31T09:00:00Z", text)
	}
	return at, nil
}
