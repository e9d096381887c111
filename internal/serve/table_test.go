package serve

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const pagePath = "../../docs/compatibility.md"

var update = flag.Bool("update", false, "rewrite the tables of request codes in "+pagePath)

func sortedRows() []*row {
	return slices.SortedFunc(maps.Values(table), func(a, b *row) int { return cmp.Compare(a.code, b.code) })
}

func noteOf[S kind](h *handling[S]) string {
	if h == nil {
		return "-"
	}
	return h.note
}

func requestsTable() string {
	text := "| Code | Request | Standalone | Attached name server | Relay port | An account needs |\n|---|---|---|---|---|---|\n"
	for _, r := range sortedRows() {
		if r.from != brokers {
			text += fmt.Sprintf("| %d | `%s` | %s | %s | %s | %s |\n", r.code, r.name, noteOf(r.standalone), noteOf(r.nameServer), noteOf(r.relay), r.permission.note)
		}
	}
	return text
}

func toClientsTable() string {
	text := "| Code | Passed back to the client |\n|---|---|\n"
	for _, r := range sortedRows() {
		if r.toClient != nil {
			text += fmt.Sprintf("| %d | `%s` |\n", r.code, r.name)
		}
	}
	return text
}

func TestTheDocsListEveryCodeAsItIsServed(t *testing.T) {
	page, err := os.ReadFile(pagePath)
	require.NoError(t, err)
	want := string(page)
	for _, text := range []string{requestsTable(), toClientsTable()} {
		heading, _, _ := strings.Cut(text, "\n")
		old := regexp.MustCompile(regexp.QuoteMeta(heading) + `\n(\|.*\n)*`)
		require.Regexp(t, old, want)
		want = old.ReplaceAllLiteralString(want, text)
	}
	if *update {
		require.NoError(t, os.WriteFile(pagePath, []byte(want), 0o600))
		return
	}
	require.Equal(t, want, string(page), "run `go test ./internal/serve -update`, and read the diff")
}

func TestEveryRowIsWhole(t *testing.T) {
	require.Len(t, table, len(fromClients)+len(fromTools)+len(fromBrokers), "a code has two rows")
	for _, r := range table {
		require.Regexp(t, `^[A-Z][A-Z0-9_]+$`, r.name, "code %d", r.code)
		served := r.standalone != nil || r.nameServer != nil || r.relay != nil
		require.Equal(t, r.from != brokers, served, "%s must have a handling, unless only brokers send it", r.name)
		require.Equal(t, served, r.permission != nil, "%s must have a permission if it is served", r.name)
		require.True(t, served || r.toClient != nil, r.name)
	}
}
