package offsetfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/internal/files/textfile"
)

// cellPlace counts columns as a spreadsheet does.
type cellPlace struct {
	file         string
	line, column int
}

func (p cellPlace) Place() string {
	return fmt.Sprintf("%s: line %d, column %d", p.file, p.line, p.column+1)
}

func readCSV(file *textfile.File, format layout, l *list) error {
	skipped := format.firstLine - 1
	in := newReader(strings.SplitAfterN(file.Text, "\n", skipped+1)[skipped], format.separator)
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
		// Files that were joined repeat their header.
		if cells = trimCells(cells); isBlankOrComment(cells) || slices.Equal(cells, format.header) {
			continue
		}
		line, _ := in.FieldPos(0)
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
		if cells[i] = strings.Trim(strings.TrimSpace(cells[i]), "\ufeff\u200b"); cells[i] != "" {
			end = i + 1
		}
	}
	return cells[:end]
}

// notComment matches a row number, and what a spreadsheet shows in a broken cell.
var notComment = regexp.MustCompile(`^#(\d+|N/A|[A-Z/0]+[!?]|##+)$`)

func isBlankOrComment(cells []string) bool {
	return len(cells) == 0 || strings.HasPrefix(cells[0], "#") && (len(cells) == 1 || !notComment.MatchString(cells[0]))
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
