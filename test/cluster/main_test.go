// Package cluster_test checks Gantry's promises on real processes, through
// the interfaces its users have.
package cluster_test

import (
	"os"
	"testing"

	"github.com/gantrymq/gantry/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
