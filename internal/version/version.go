// Package version says which build this is.
package version

// version is set by the linker; see the Makefile.
var version = "dev"

// String returns the release or commit that this program was built from.
func String() string { return version }
