//go:build bench

package bench

import (
	"fmt"
	"os"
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

// residentMiB returns a process's resident memory now, and its peak since the start or forgetPeak.
func residentMiB(b *testing.B, pid int) (now, peak float64) {
	b.Helper()
	status, err := process(b, pid).NewStatus()
	require.NoError(b, err)
	return float64(status.VmRSS) / mebibyte, float64(status.VmHWM) / mebibyte
}

func forgetPeak(b *testing.B, pid int) {
	b.Helper()
	require.NoError(b, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0))
}

func process(b *testing.B, pid int) procfs.Proc {
	b.Helper()
	p, err := procfs.NewProc(pid)
	require.NoError(b, err)
	return p
}
