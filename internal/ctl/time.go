package ctl

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const timeForms = `2026-01-31T09:00:00Z, "2026-01-31 09:00" (local), seconds or milliseconds since 1970, now, or a duration ago such as 90m or 1d12h`

var (
	// calendarTime has the year first, which leaves no doubt about the rest. mqadmin writes 2026-01-31#09:00:00:000.
	calendarTime   = regexp.MustCompile(`^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T#_ ]+(\d\d?:\d\d)(?:(:\d\d)(?:[.,:](\d+))?)?)? *(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$`)
	spaceAfterUnit = regexp.MustCompile(`([a-z]) +`)
	leadingDays    = regexp.MustCompile(`^(\d{1,4}(?:\.\d+)?)d(\d.*)?$`)
)

// readTime reads a flag's time, and says how. For a duration it also returns that, to be left to the
// node: a plan and its command then stay the same request.
func (a *app) readTime(flag, text string) (at time.Time, agoMillis *int64, _ error) {
	at, err := parseTime(flag, text, time.Now())
	if err != nil {
		return at, nil, err
	}
	a.toStderr().say("Note: %s is read as %s, which is %s.", flag, at.Local().Format("2006-01-02 15:04:05 -07:00"), at.UTC().Format(time.RFC3339))
	if ago, isAgo := parseAgo(text); isAgo {
		agoMillis = new(ago.Milliseconds())
	}
	return at, agoMillis, nil
}

// timeFields is readTime for a request that takes a time or a duration, or for "" neither.
func (a *app) timeFields(flag, text string) (time.Time, *int64, error) {
	if text == "" {
		return time.Time{}, nil, nil
	}
	at, agoMillis, err := a.readTime(flag, text)
	if agoMillis != nil {
		at = time.Time{}
	}
	return at, agoMillis, err
}

// timeParameter returns a flag's time as a query takes it, or "" for none.
func (a *app) timeParameter(flag, text string) (string, error) {
	if text == "" {
		return "", nil
	}
	at, _, err := a.readTime(flag, text)
	return at.Format(time.RFC3339Nano), err
}

// parseTime reads the value of a flag in any of timeForms, or as RocketMQ writes it.
func parseTime(flag, text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if ago, ok := parseAgo(text); ok {
		return now.Add(-ago), nil
	}
	if at, ok := parseDigits(text, now); ok {
		return at, nil
	}
	if at, ok := parseCalendar(text, now.Location()); ok {
		return at, nil
	}
	return time.Time{}, invalid("%s is %q; write a time as %s", flag, text, timeForms)
}

func parseDigits(text string, now time.Time) (time.Time, bool) {
	number, err := strconv.ParseUint(text, 10, 63)
	switch {
	case err != nil:
	case len(text) == 10:
		// 2026013109 is meant as a date and an hour. As seconds it is years ahead, and would skip every message.
		at := time.Unix(int64(number), 0)
		return at, at.Before(now) || !strings.HasPrefix(text, "20")
	case len(text) == 13:
		return time.UnixMilli(int64(number)), true
	case len(text) == 14: // A consumer's consumeTimestamp.
		at, err := time.ParseInLocation("20060102150405", text, now.Location())
		return at, err == nil
	}
	return time.Time{}, false
}

func parseCalendar(text string, local *time.Location) (time.Time, bool) {
	parts := calendarTime.FindStringSubmatch(strings.ToUpper(text))
	if parts == nil {
		return time.Time{}, false
	}
	layout, zone := "2006-1-2 15:04:05", strings.ReplaceAll(parts[7], ":", "")
	text = fmt.Sprintf("%s-%s-%s %s%s.%s0", parts[1], parts[2], parts[3], cmp.Or(parts[4], "00:00"), cmp.Or(parts[5], ":00"), parts[6])
	switch zone {
	case "":
	case "Z", "UTC", "GMT":
		local = time.UTC
	default:
		layout, text = layout+"-0700", text+(zone + "00")[:5]
	}
	at, err := time.ParseInLocation(layout, text, local)
	return at, err == nil
}

// parseAgo reads "now", or a positive duration, which may end in "ago".
func parseAgo(text string) (time.Duration, bool) {
	if text = strings.TrimSpace(text); strings.EqualFold(text, "now") {
		return 0, true
	}
	ago, err := parseDuration(strings.TrimSuffix(text, "ago"))
	return ago, err == nil && ago > 0
}

// parseDuration is time.ParseDuration, with days of 24 hours and with spaces after the units.
func parseDuration(text string) (time.Duration, error) {
	text = spaceAfterUnit.ReplaceAllString(strings.TrimSpace(text), "$1")
	parts := leadingDays.FindStringSubmatch(text)
	if parts == nil {
		return time.ParseDuration(text)
	}
	days, _ := strconv.ParseFloat(parts[1], 64) // The pattern has checked it.
	duration, err := time.ParseDuration(fmt.Sprintf("%fh%s", 24*days, parts[2]))
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration such as 90m or 1d12h", text)
	}
	return duration, nil
}
