// Package harness runs real gantry-node processes on loopback for tests and
// speaks to them as their users do: over the wire, over HTTP and with gantryctl.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// binDirVariable hands the built programs from Main to the tests.
const binDirVariable = "GANTRYTEST_BIN"

// programs maps each binary that tests run to its package.
func programs() map[string]string {
	return map[string]string{
		"gantry-node": "github.com/gantrymq/gantry/cmd/node",
		"gantryctl":   "github.com/gantrymq/gantry/cmd/gantryctl",
		"consumer":    "github.com/gantrymq/gantry/test/consumer",
	}
}

// Main builds the programs, runs the tests and returns their exit code.
// Call it from TestMain.
func Main(m *testing.M) int {
	if os.Getenv(binDirVariable) != "" {
		return m.Run()
	}
	dir, err := os.MkdirTemp("", "gantry-bin-")
	if err == nil {
		defer os.RemoveAll(dir)
		err = build(dir)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

func build(dir string) error {
	for name, pkg := range programs() {
		out, err := exec.Command("go", "build", "-o", filepath.Join(dir, name), pkg).CombinedOutput()
		if err != nil {
			return fmt.Errorf("build %s: %w\n%s", name, err, out)
		}
	}
	return os.Setenv(binDirVariable, dir)
}

// Program returns the path of a binary that Main built.
func Program(name string) string {
	return filepath.Join(os.Getenv(binDirVariable), name)
}
