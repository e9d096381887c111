package offsetfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/files/textfile"
)

// separators has the comma after those with which a comma may be part of a number.
const separators = ";\t,|"

// separatorLine is Excel's way of naming the separator.
var separatorLine = regexp.MustCompile(`^(?i)"?sep=([^"\n])`)

// layout is how the rows of a CSV file are to be read.
type layout struct {
	separator rune
	columns   map[field]int
	header    []string // Nil if there is none.
	firstLine int      // Of the header, or else of the first row. Titles come before it.
	width     int      // The cells on that line.
}

// findLayout passes over titles until it meets a header. Failing that, the file
// starts at the first line that looks like data.
func findLayout(file *textfile.File) (layout, error) {
	candidates := separators
	if named := separatorLine.FindStringSubmatch(file.Text); named != nil {
		candidates = named[1]
	}
	var data, incomplete *layout
	number := 0
	for line := range strings.Lines(file.Text) {
		number++
		for _, separator := range candidates {
			cells, _ := newReader(line, separator).Read()
			cells = trimCells(cells)
			f := layout{separator: separator, firstLine: number, width: len(cells)}
			switch err := f.takeHeader(cells, file.Name); {
			case f.lacks() == "":
				return f, err
			case numbersIn(cells) >= 2:
				// No title has both a queue id and an offset, so no header can follow.
				return cmp.Or(data, &f).withoutHeader(file.Name, incomplete)
			case numbersIn(cells) == 1:
				data = cmp.Or(data, &f)
			case len(f.columns) > 0 && len(cells) > 1:
				incomplete = &f
			}
		}
	}
	if data == nil && incomplete == nil {
		return layout{}, fmt.Errorf("%s: line 1: found neither a header with queue and offset columns nor rows of topic,queue,offset", file.Name)
	}
	return cmp.Or(data, incomplete).withoutHeader(file.Name, incomplete)
}

func (f *layout) takeHeader(cells []string, file string) (ambiguous error) {
	f.columns, f.header = map[field]int{}, cells
	if numbersIn(cells) >= 2 {
		return nil // A topic may be named "offset".
	}
	for column, title := range cells {
		name, known := fieldNamed(title)
		if first, repeated := f.columns[name]; known && repeated {
			ambiguous = errorAt(cellPlace{file, f.firstLine, column}, "the %s is ambiguous: both %q and %q could hold it; remove one", name, cells[first], title)
		} else if known {
			f.columns[name] = column
		}
	}
	if _, found := f.columns[offsetField]; !found && slices.ContainsFunc(cells, isFallback) {
		f.columns[offsetField] = slices.IndexFunc(cells, isFallback)
	}
	return ambiguous
}

// lacks names a column that every header needs, if f has none.
func (f layout) lacks() string {
	for _, name := range []field{queueField, offsetField} {
		if _, ok := f.columns[name]; !ok {
			return name.String()
		}
	}
	return ""
}

// withoutHeader reads f's line as the first row, unless a header was attempted.
func (f layout) withoutHeader(file string, incomplete *layout) (layout, error) {
	if incomplete != nil {
		return f, fmt.Errorf("%s: line %d: the header has no %s column", file, incomplete.firstLine, incomplete.lacks())
	}
	first := f.header
	f.header, f.columns = nil, map[field]int{topicField: 0, queueField: 1, offsetField: 2}
	// So Kafka exports several groups. A number in the second cell is rather a queue, before an offset with a comma.
	if f.width == 4 && numbersIn(first[:2]) == 0 {
		f.columns = map[field]int{groupField: 0, topicField: 1, queueField: 2, offsetField: 3}
	}
	if f.width != len(f.columns) {
		return f, fmt.Errorf("%s: line %d: with no header above it, a row must be topic,queue,offset or group,topic,queue,offset, but this has %d cells", file, f.firstLine, f.width)
	}
	return f, nil
}

// numbersIn counts the cells of a row that could be a queue id or an offset. One
// is enough to make a damaged first row an error instead of a title.
func numbersIn(cells []string) (count int) {
	if len(cells) < 2 || isBlankOrComment(cells) {
		return 0
	}
	for _, text := range cells {
		if _, err := parseNumber(text); err == nil {
			count++
		}
	}
	return count
}
