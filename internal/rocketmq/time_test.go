package rocketmq

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheFirstOffsetIsFoundFromAnyGuessInFewReads(t *testing.T) {
	for want := range int64(70) {
		for guess := range int64(70) {
			reads := 0
			got, err := firstFrom(guess, func(offset int64) (bool, error) {
				require.GreaterOrEqual(t, offset, int64(0))
				reads++
				return offset >= want, nil
			})
			require.NoError(t, err)
			require.Equal(t, want, got, "from %d", guess)
			require.LessOrEqual(t, reads, map[bool]int{true: 2, false: 14}[guess == want])
		}
	}
}
