//go:build bench

package bench

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"
)

// These cover the whole run, for its summary.
var (
	verdicts []verdict
	printed  int
)

// row is one kind of work. It prints itself when its benchmark ends.
type row struct {
	b        *testing.B
	title    string
	measured []*series
	verdicts []verdict
}

// series is one figure, with a value for each round.
type series struct {
	b          *testing.B
	name, unit string
	values     []float64
}

type verdict struct {
	row, name, bound string
	value            float64
	held             bool
}

func newRow(b *testing.B, title string) *row {
	b.Helper()
	r := &row{b: b, title: title}
	b.Cleanup(func() {
		if !b.Failed() {
			verdicts = append(verdicts, r.verdicts...)
			printed++
			fmt.Print(r)
		} else if !slices.ContainsFunc(r.measured, func(s *series) bool { return len(s.values) == 0 }) {
			fmt.Print("\nMeasured before the failure:", r)
		}
	})
	return r
}

func (r *row) series(name, unit string) *series {
	s := &series{b: r.b, name: name, unit: unit}
	r.measured = append(r.measured, s)
	return s
}

func (s *series) add(value float64) { s.values = append(s.values, value) }

func (s *series) median() float64 {
	require.NotEmpty(s.b, s.values, "%s was never measured", s.name)
	sorted := slices.Sorted(slices.Values(s.values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (r *row) atLeast(name string, value, target float64) {
	r.verdicts = append(r.verdicts, verdict{r.title, name, "at least " + figure(target), value, value >= target})
}

func (r *row) atMost(name string, value, target float64) {
	r.verdicts = append(r.verdicts, verdict{r.title, name, "at most " + figure(target), value, value <= target})
}

func (r *row) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n%s\n", r.title)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, s := range r.measured {
		fmt.Fprintf(table, "  %s\t%s %s", s.name, figure(s.median()), s.unit)
		if len(s.values) > 1 {
			fmt.Fprintf(table, "\tmedian of %d, from %s to %s", len(s.values), figure(slices.Min(s.values)), figure(slices.Max(s.values)))
		} else {
			fmt.Fprint(table, "\tmeasured once")
		}
		fmt.Fprintln(table)
	}
	for _, v := range r.verdicts {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", v.name, figure(v.value), v.outcome())
	}
	table.Flush()
	return text.String()
}

func (v verdict) outcome() string {
	if v.held {
		return "held: " + v.bound
	}
	return "MISSED: " + v.bound
}

func summary() string {
	missed := slices.DeleteFunc(slices.Clone(verdicts), func(v verdict) bool { return v.held })
	var text strings.Builder
	fmt.Fprintf(&text, "\n%d of %d targets held.\n", len(verdicts)-len(missed), len(verdicts))
	for _, v := range missed {
		fmt.Fprintf(&text, "  %s: %s is %s; %s\n", v.row, v.name, figure(v.value), v.outcome())
	}
	return text.String()
}

// figure gives three significant digits, or all that stand before the point.
func figure(value float64) string {
	if math.Abs(value) >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
