package ctl

import (
	"strconv"
	"strings"
	"time"
)

const timeForms = `2026-01-31T09:00:00Z, "2026-01-31 09:00" (local), milliseconds since 1970, or a duration ago such as 90m or 2d`

// parseTime reads the value of a flag in any of timeForms, or as mqadmin writes it.
func parseTime(flag, text string, now time.Time) (time.Time, error) {
	if ago, ok := parseAgo(text); ok {
		return now.Add(-ago), nil
	}
	// Ten digits would be seconds, which as milliseconds silently mean 1970.
	if millis, err := strconv.ParseInt(text, 10, 64); err == nil && len(text) == 13 {
		return time.UnixMilli(millis), nil
	}
	if date, clock, ok := strings.Cut(text, "#"); ok && strings.Count(clock, ":") == 3 {
		cut := strings.LastIndex(clock, ":")
		text = date + " " + clock[:cut] + "." + clock[cut+1:]
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, invalid("%s is %q; write a time as %s", flag, text, timeForms)
}

// timeParameter returns a flag's time as a query takes it, or "" for none.
func timeParameter(flag, text string) (string, error) {
	if text == "" {
		return "", nil
	}
	at, err := parseTime(flag, text, time.Now())
	return at.Format(time.RFC3339Nano), err
}

// parseAgo reads a positive duration, which may be in days and may end in "ago".
func parseAgo(text string) (time.Duration, bool) {
	text = strings.TrimSpace(strings.TrimSuffix(text, "ago"))
	if days, ok := strings.CutSuffix(text, "d"); ok {
		n, err := strconv.ParseUint(days, 10, 16)
		return time.Duration(n) * 24 * time.Hour, err == nil && n > 0
	}
	ago, err := time.ParseDuration(text)
	return ago, err == nil && ago > 0
}
