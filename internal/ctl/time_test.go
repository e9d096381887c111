package ctl

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTimesAreReadAsPeopleAndMqadminWriteThem(t *testing.T) {
	now := time.Date(2026, 1, 31, 12, 0, 0, 0, time.FixedZone("east", 3600))
	for text, want := range map[string]string{
		"2026-01-31T09:00:00Z":    "2026-01-31T09:00:00Z",
		"2026-01-31 09:00":        "2026-01-31T08:00:00Z",
		"2026-01-31":              "2026-01-30T23:00:00Z",
		"2026-01-31#09:00:05:250": "2026-01-31T08:00:05.25Z",
		"1769850000000":           "2026-01-31T09:00:00Z",
		"90m":                     "2026-01-31T09:30:00Z",
		"2d ago":                  "2026-01-29T11:00:00Z",
	} {
		at, err := parseTime("--at", text, now)
		require.NoError(t, err)
		require.Equal(t, want, at.UTC().Format(time.RFC3339Nano), text)
	}
	for _, text := range []string{"", "0", "-5m", "1769850000", "01/02/2026", "yesterday"} {
		_, err := parseTime("--at", text, now)
		require.ErrorContains(t, err, "write a time as", text)
	}
}
