package offsetfile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/files/textfile"
)

// A table has spaces between its columns, as mqadmin consumerProgress, gantryctl group describe
// and kafka-consumer-groups print it.

var (
	// gap parts columns whose cells may hold single spaces.
	gap = regexp.MustCompile(`\s{2,}|\t`)
	// remark matches the totals and sentences below a table.
	remark = regexp.MustCompile(`:\s|\.$`)
	// rule matches a line below a header.
	rule = regexp.MustCompile(`^[-=+\s]+$`)
)

// tidy undoes what a chat or a web page does to a table's padding.
func tidy(line string) string { return strings.TrimSpace(strings.ReplaceAll(line, "\u00a0", " ")) }

func isTable(file *textfile.File) bool {
	for line := range strings.Lines(file.Text) {
		if header, _ := tableHeader(tidy(line), cellPlace{}); header != nil {
			return true
		}
	}
	return false
}

// tableHeader returns nil for any other line.
func tableHeader(line string, at cellPlace) (*layout, error) {
	if strings.ContainsAny(line, ";,|") {
		return nil, nil
	}
	titles := gap.Split(line, -1)
	if strings.Contains(line, " #") { // mqadmin puts one before each title.
		titles = strings.Split(line, " #")
	} else if len(titles) == 1 || slices.ContainsFunc(strings.Fields(line), isFallback) { // Kafka may leave a single space.
		titles = strings.Fields(line)
	}
	f := layout{firstLine: at.line, width: len(titles)}
	if err := f.takeHeader(titles, at.file); f.lacks() == "" {
		return &f, err
	}
	return nil, nil
}

// readTable passes over the text around each table. Inside one, every line must be a row.
func readTable(file *textfile.File, l *list) error {
	var format *layout
	inside, at := false, cellPlace{file: file.Name}
	for line := range strings.Lines(file.Text) {
		at.line++
		line = tidy(line)
		if line == "" || remark.MatchString(line) && !format.fits(line) {
			inside = false
			continue
		}
		if header, err := tableHeader(line, at); err != nil {
			return err
		} else if header != nil {
			format, inside = header, true
			l.saved = strings.HasPrefix(line, "#") || line == strings.ToUpper(line) // As the tools write titles.
			continue
		}
		if format == nil || rule.MatchString(line) || strings.HasPrefix(line, "#") {
			continue
		}
		if cells := format.split(line); inside || format.hasQueue(cells) {
			inside = true
			if err := l.addTableRow(*format, cells, at); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f layout) split(line string) []string {
	if cells := gap.Split(line, -1); len(cells) == f.width {
		return cells
	}
	cells := strings.Fields(line)
	if lettersOf(f.header[f.width-1]) != "lasttime" || len(cells) < f.width-1 {
		return cells
	}
	return append(cells[:f.width-1], "") // mqadmin's time has two words, or none.
}

// fits reports whether a line has the shape of a row.
func (f *layout) fits(line string) bool {
	if f == nil {
		return false
	}
	cells := f.split(line)
	return len(cells) == f.width && f.hasQueue(cells)
}

func (f layout) hasQueue(cells []string) bool {
	column := f.columns[queueField]
	if column >= len(cells) {
		return false
	}
	_, err := parseNumber(cells[column])
	return err == nil
}

func (l *list) addTableRow(f layout, cells []string, at cellPlace) error {
	if len(cells) != f.width {
		return errorAt(at, "the row has %d cells, but the header on line %d has %d", len(cells), f.firstLine, f.width)
	}
	r, err := f.record(cells, at)
	if err != nil || slices.Contains([]string{"none", "-"}, r[offsetField].text) { // The group had no offset there.
		return err
	}
	return l.add(r)
}
