// Package version says which build this is.
package version

// These are set by the linker; see the Makefile.
var (
	version = "dev"
	commit  = "unknown"
)

// String returns the release that this program was built from.
func String() string { return version }

// WithCommit is what --version prints.
func WithCommit() string { return version + " (commit " + commit + ")" }
