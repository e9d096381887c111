package offsetfile

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	// One mark before three digits separates thousands in one country and decimals in the next.
	eitherWay  = regexp.MustCompile(`^\d{1,3}[.,]\d{3}$`)
	scientific = regexp.MustCompile(`^\d+([.,]\d+)?[eE][+-]?\d+$`)
	// Digits, perhaps in groups, perhaps with a fraction of zero after the other mark.
	formatted = regexp.MustCompile(`^(?:(\d+|\d{1,3}(?:[ '’_\x{a0}\x{2009}\x{202f}]\d{3})+)(?:[.,]0+)?` +
		`|(\d{1,3}(?:,\d{2,3})*,\d{3})(?:\.0+)?` +
		`|(\d{1,3}(?:\.\d{3})+)(?:,0+)?)$`)
)

// parseNumber reads a whole number that is not negative, in any format that
// leaves no doubt about it. Its errors continue a sentence about the field.
func parseNumber(text string) (int64, error) {
	text = strings.TrimSpace(text)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && n >= 0 {
		return n, nil
	}
	// '42 and ="42" are how people keep a spreadsheet from rounding.
	bare := strings.TrimPrefix(text, "'")
	if quoted, ok := strings.CutPrefix(bare, `="`); ok {
		bare = strings.TrimSuffix(quoted, `"`)
	}
	parts := formatted.FindStringSubmatch(bare)
	switch {
	case bare == "":
		return 0, errors.New("is missing; fill it in or remove the row")
	case eitherWay.MatchString(bare):
		return 0, fmt.Errorf("%q is ambiguous, since %q may mark thousands or decimals; write plain digits", text, bare[len(bare)-4])
	case scientific.MatchString(bare):
		return 0, fmt.Errorf("%.40q may have lost digits to scientific notation; format the column as text and enter it again", text)
	case parts == nil:
		return 0, fmt.Errorf("%.40q is not a whole number of 0 or more", text)
	}
	n, err := strconv.ParseInt(lettersOf(parts[1]+parts[2]+parts[3]), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%.40q is too large", text)
	}
	return n, nil
}
