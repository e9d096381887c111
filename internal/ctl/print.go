package ctl

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/gantrymq/gantry/internal/sorted"
)

// show prints a reply as JSON, or for people by calling human.
func show[Reply any](a *app, reply Reply, human func()) {
	if a.output != "json" {
		human()
		return
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(reply) // A reply came from JSON, so it can go back.
	fmt.Fprint(a.Out, printableJSON(text.String()))
}

// printableJSON escapes the controls that JSON allows in a string and a terminal obeys.
func printableJSON(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsPrint(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}

// say prints one line for people.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.Out, printable(fmt.Sprintf(format, args...)))
}

// table collects rows, to print them in aligned columns.
type table struct {
	writer *tabwriter.Writer
	hidden []bool // By column.
}

// hiddenColumn is the heading of a column whose cells are left out.
type hiddenColumn struct{}

func columnIf(shown bool, heading string) any {
	if shown {
		return heading
	}
	return hiddenColumn{}
}

func (a *app) newTable(headings ...any) table {
	t := table{writer: tabwriter.NewWriter(a.Out, 0, 0, 2, ' ', 0)}
	for _, heading := range headings {
		t.hidden = append(t.hidden, heading == hiddenColumn{})
	}
	t.row(headings...)
	return t
}

func (t table) row(cells ...any) {
	var texts []string
	for i, cell := range cells {
		if !t.hidden[i] {
			texts = append(texts, cmp.Or(printable(fmt.Sprint(cell)), "-"))
		}
	}
	fmt.Fprintln(t.writer, strings.Join(texts, "\t"))
}

func (t table) print() { t.writer.Flush() }

// printable escapes what would move a terminal's cursor or break a column.
// Client ids, for one, are whatever a client sent.
func printable(text string) string {
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if !unicode.IsPrint(r) || r == utf8.RuneError {
			quoted := strconv.Quote(text[:size])
			escaped.WriteString(quoted[1 : len(quoted)-1])
		} else {
			escaped.WriteRune(r)
		}
		text = text[size:]
	}
	return escaped.String()
}

// shellWord makes a producer's text safe in a command that is there to be copied.
func shellWord(text string) string {
	if strings.Trim(text, "0123456789ABCDEFabcdef") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

func list(items []string) string { return strings.Join(items, ",") }

func pairs(values map[string]string) string {
	var items []string
	for _, key := range sorted.Keys(values) {
		items = append(items, key+"="+values[key])
	}
	return list(items)
}

// joinGiven leaves out the blank parts.
func joinGiven(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

// known is blank for a number that is absent, which must not read as 0.
func known[Number int32 | int64](n *Number) string {
	if n == nil {
		return ""
	}
	return fmt.Sprint(*n)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func offsetText(offset *int64) string {
	if offset == nil {
		return "none"
	}
	return strconv.FormatInt(*offset, 10)
}

// warnUnreachable goes to standard error, so that it reaches scripts' logs too.
func (a *app) warnUnreachable(nodes []string) {
	if len(nodes) > 0 {
		fmt.Fprintf(a.Err, "Warning: no answer from %s; clients connected only there may be missing.\n", printable(strings.Join(nodes, ", ")))
	}
}
