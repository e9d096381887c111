//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var toolDrivers = map[release]*driver{v4: javaDriver("tools4", v4), v5: javaDriver("tools5", v5)}

// tools is one release's mqadmin and admin API, pointed at a target.
type tools struct {
	*target
	release release
}

func (a tools) driver() *driver { return toolDrivers[a.release] }

// eachRelease runs test with the tools of each release, each against a target of its own.
func eachRelease(t *testing.T, start func(*testing.T, ...string) *target, test func(*testing.T, tools)) {
	t.Helper()
	for _, r := range releases {
		t.Run(string(r), func(t *testing.T) {
			t.Parallel()
			test(t, tools{start(t), r})
		})
	}
}

// output is what a subcommand printed.
type output string

var stackTrace = regexp.MustCompile(`(?m)^\s+at \S+\(|\.\w+Exception\b`)

// try runs a subcommand, given as words between spaces, that may fail.
func (a tools) try(t *testing.T, command string) output {
	t.Helper()
	text, err := a.driver().do(slices.Concat([]string{"mqadmin"}, strings.Fields(command), []string{"-n", a.nameServer})...)
	require.NoError(t, err)
	return output(text)
}

// run runs a subcommand that must print no stack trace, which is mqadmin's only sign of failure.
func (a tools) run(t *testing.T, command string) output {
	t.Helper()
	out := a.try(t, command)
	require.False(t, stackTrace.MatchString(string(out)), "mqadmin %s:\n%s", command, out)
	return out
}

// api calls a method of DefaultMQAdminExt and returns the rows of its result.
func (a tools) api(method string, args ...string) ([]string, error) {
	text, err := a.driver().do(append([]string{"api", a.nameServer, method}, args...)...)
	if text == "" {
		return nil, err
	}
	return strings.Split(text, "\n"), err
}

// has checks for each phrase as whole words on one line, however the columns are padded.
func (o output) has(t *testing.T, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		require.True(t, o.matches(phrase), "no %q in:\n%s", phrase, o)
	}
}

func (o output) lacks(t *testing.T, phrase string) {
	t.Helper()
	require.False(t, o.matches(phrase), "%q in:\n%s", phrase, o)
}

// matches takes "…" in a phrase for any text.
func (o output) matches(phrase string) bool {
	pattern := strings.NewReplacer(" ", `[ \t]+`, "…", ".*").Replace(regexp.QuoteMeta(phrase))
	return regexp.MustCompile(`(?m)(^|\W)` + pattern + `($|\W)`).MatchString(string(o))
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input.json")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (o output) words() []string { return strings.Fields(string(o)) }
