//go:build interop

package interop

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

// firstColumn returns the first cell of each row under a heading of docs/compatibility.md whose other cells match rest.
func firstColumn(t *testing.T, heading, rest string) (cells []string) {
	t.Helper()
	page, err := os.ReadFile("../../docs/compatibility.md")
	require.NoError(t, err)
	_, section, found := strings.Cut(string(page), "\n## "+heading+"\n")
	require.True(t, found, "no section %q", heading)
	section, _, _ = strings.Cut(section, "\n## ")
	for _, row := range regexp.MustCompile("(?m)^\\| ([`\\d][^|]*) \\|"+rest).FindAllStringSubmatch(section, -1) {
		cells = append(cells, strings.Split(strings.ReplaceAll(row[1], "`", ""), ", ")...)
	}
	return cells
}

func documentedDifferences(t *testing.T) []string {
	t.Helper()
	return firstColumn(t, "Intended differences", "")
}

func TestEachIntendedDifferenceIsOneRowOfThePage(t *testing.T) {
	var ids []string
	for _, r := range rules {
		ids = append(ids, r.id)
	}
	require.ElementsMatch(t, documentedDifferences(t), ids, "A is the page, B the rules")
}

func TestThePageListsExactlyTheCodesThatAreServed(t *testing.T) {
	conn := dial(t, startGantry(t).broker, nil)
	var served []string
	for code := range remoting.Code(6000) {
		if call(t, conn, request(code)).Code != remoting.NotSupported {
			served = append(served, strconv.Itoa(int(code)))
		}
	}
	require.ElementsMatch(t, firstColumn(t, "Request codes", `[^|]*\| [^-].*\|.*\|`), served, "A is the page, B a standalone node")
}
