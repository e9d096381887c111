// Package attached_test checks Gantry's promises beside brokers: real nodes, a simulated
// RocketMQ, and clients that act as RocketMQ's own do.
package attached_test

import (
	"os"
	"testing"

	"github.com/gantrymq/gantry/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
