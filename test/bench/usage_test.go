//go:build bench

package bench

import (
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

const mebibyte = 1 << 20

// cpuTime returns what a process has used so far, in the kernel and outside it.
func cpuTime(b *testing.B, pid int) time.Duration {
	b.Helper()
	stat, err := process(b, pid).Stat()
	require.NoError(b, err)
	return time.Duration(stat.CPUTime() * float64(time.Second))
}

// peakResidentMiB returns the most memory that a process has had.
func peakResidentMiB(b *testing.B, pid int) float64 {
	b.Helper()
	status, err := process(b, pid).NewStatus()
	require.NoError(b, err)
	return float64(status.VmHWM) / mebibyte
}

func process(b *testing.B, pid int) procfs.Proc {
	b.Helper()
	p, err := procfs.NewProc(pid)
	require.NoError(b, err)
	return p
}
