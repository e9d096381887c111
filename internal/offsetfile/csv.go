package offsetfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/textfile"
)

// layout is how a file's rows are to be read.
type layout struct {
	separator rune
	columns   map[field]int
	width     int      // The cells of the header, or of the first row if there is none.
	header    []string // Nil if there is none.
	firstLine int      // Of the header or the first row. Titles come before it.
}

// cellPlace counts columns as a spreadsheet does.
type cellPlace struct {
	file         string
	line, column int
}

func (p cellPlace) Place() string {
	return fmt.Sprintf("%s: line %d, column %d", p.file, p.line, p.column+1)
}

func readCSV(file *textfile.File, l *list) error {
	lines := strings.SplitAfter(file.Text, "\n")
	format, err := findLayout(file.Name, lines)
	if err != nil {
		return err
	}
	skipped := format.firstLine - 1
	in := newReader(strings.Join(lines[skipped:], ""), format.separator)
	for {
		cells, err := in.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("%s: line %d: a quote is misplaced or never closed", file.Name, skipped+bad.StartLine)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
		line, _ := in.FieldPos(0)
		if cells = trimCells(cells); isBlankOrComment(cells) && !slices.Equal(cells, format.header) || slices.Equal(cells, format.header) {
			continue
		}
		r, err := format.record(cells, cellPlace{file: file.Name, line: skipped + line})
		if err == nil {
			err = l.add(r)
		}
		if err != nil {
			return err
		}
	}
}

func newReader(text string, separator rune) *csv.Reader {
	in := csv.NewReader(strings.NewReader(text))
	in.Comma, in.FieldsPerRecord = separator, -1
	in.TrimLeadingSpace = separator != '\t' // It would swallow the tab of an empty cell.
	return in
}

// trimCells drops the space around cells, and the empty cells at the end.
func trimCells(cells []string) []string {
	end := 0
	for i := range cells {
		if cells[i] = strings.TrimSpace(cells[i]); cells[i] != "" {
			end = i + 1
		}
	}
	return cells[:end]
}

func isBlankOrComment(cells []string) bool {
	return len(cells) == 0 || strings.HasPrefix(cells[0], "#")
}

func (f layout) record(cells []string, row cellPlace) (record, error) {
	var r record
	if len(cells) > f.width {
		row.column = f.width
		return r, errorAt(row, "the row has %d cells but line %d has %d; is there a %q inside a number?", len(cells), f.firstLine, f.width, f.separator)
	}
	for name, column := range f.columns {
		row.column = column
		r[name].place = row
		if column < len(cells) {
			r[name].text = cells[column]
		}
	}
	return r, nil
}

// findLayout looks for a header, and failing that for a first row of data.
func findLayout(name string, lines []string) (layout, error) {
	const maxTitleLines = 100
	lines = lines[:min(len(lines), maxTitleLines)]
	for i, line := range lines {
		for _, separator := range ",;\t|" {
			cells, _ := newReader(line, separator).Read()
			f := layout{separator: separator, firstLine: i + 1}
			if found, err := f.takeHeader(trimCells(cells), name); found {
				return f, err
			}
		}
	}
	for i, line := range lines {
		for _, separator := range ",;\t|" {
			cells, _ := newReader(line, separator).Read()
			if cells = trimCells(cells); len(cells) == 3 && !isBlankOrComment(cells) {
				return layout{separator: separator, firstLine: i + 1, width: 3, columns: map[field]int{topicField: 0, queueField: 1, offsetField: 2}}, nil
			}
		}
	}
	return layout{}, fmt.Errorf("%s: line 1: found neither a header with queue and offset columns nor rows of topic,queue,offset", name)
}

func (f *layout) takeHeader(cells []string, file string) (found bool, err error) {
	f.columns, f.header, f.width = map[field]int{}, cells, len(cells)
	for column, title := range cells {
		name, known := fieldNamed(title)
		if first, repeated := f.columns[name]; known && repeated {
			err = errorAt(cellPlace{file, f.firstLine, column}, "the %s is ambiguous: both %q and %q could hold it; remove one", name, cells[first], title)
		} else if known {
			f.columns[name] = column
		}
	}
	_, hasQueue := f.columns[queueField]
	_, hasOffset := f.columns[offsetField]
	return hasQueue && hasOffset, err
}
