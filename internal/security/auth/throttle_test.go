package auth

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The addresses are only names here: nothing is dialled.
const here, elsewhere = "192.0.2.1:1000", "192.0.2.2:1000"

var (
	owner = Credentials{"ops", "hunter2hunter2"}
	guess = Credentials{"ops", "a guess"}
)

func sampleGuard(t *testing.T) *Guard {
	t.Helper()
	path := filepath.Join(t.TempDir(), "acl.yml")
	require.NoError(t, os.WriteFile(path, []byte(sample), 0o600))
	guard, err := NewGuard(path, &Auditor{Logger: hclog.NewNullLogger()})
	require.NoError(t, err)
	return guard
}

// attempt returns how long the answer took.
func attempt(ctx context.Context, c *Caller, given Credentials) (time.Duration, error) {
	start := time.Now()
	_, err := c.Authenticate(ctx, given)
	return time.Since(start), err
}

func requireAdmittedAtOnce(t *testing.T, c *Caller, given Credentials) {
	t.Helper()
	took, err := attempt(t.Context(), c, given)
	require.NoError(t, err)
	require.Zero(t, took)
}

func useUpFreeGuesses(t *testing.T, g *Guard, address string, given Credentials) {
	t.Helper()
	for range freeGuesses {
		took, err := attempt(t.Context(), g.Caller(HTTP, address), given)
		require.ErrorIs(t, err, errBadSecret)
		require.Zero(t, took)
	}
}

// keepGuessing has so many callers guess until the test ends, and counts the guesses that were checked.
func keepGuessing(t *testing.T, callers int, next func() *Caller) *atomic.Int64 {
	t.Helper()
	var checked atomic.Int64
	var guessing sync.WaitGroup
	t.Cleanup(guessing.Wait)
	for range callers {
		guessing.Go(func() {
			for ; t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
				if _, err := next().Authenticate(t.Context(), guess); errors.Is(err, errBadSecret) {
					checked.Add(1)
				}
			}
		})
	}
	return &checked
}

func TestManyConnectionsGuessNoFasterThanOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := sampleGuard(t)
		checked := keepGuessing(t, 2*maxInLine, func() *Caller { return g.Caller(HTTP, here) })
		time.Sleep(10*time.Second + time.Millisecond)
		require.EqualValues(t, freeGuesses+20, checked.Load())
	})
}

func TestAGuesserWhoDoesNotWaitLearnsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := sampleGuard(t)
		useUpFreeGuesses(t, g, here, guess)
		for _, given := range []Credentials{guess, owner} {
			impatient, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			took, err := attempt(impatient, g.Caller(HTTP, here), given)
			cancel()
			require.ErrorIs(t, err, ErrThrottled)
			require.Equal(t, 100*time.Millisecond, took)
		}
	})
}

func TestAnUnknownKeyIsSlowedLikeAKnownOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := sampleGuard(t)
		for _, given := range []Credentials{guess, {"nobody", "a guess"}} {
			useUpFreeGuesses(t, g, here, given)
			took, _ := attempt(t.Context(), g.Caller(HTTP, here), given)
			require.Equal(t, guessInterval, took)
			time.Sleep(freeGuesses * guessInterval)
		}
	})
}

func TestAFloodOfGuessesDelaysNoOtherAddressAccountOrProvenConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := sampleGuard(t)
		proven := g.Caller(HTTP, here)
		requireAdmittedAtOnce(t, proven, owner)
		keepGuessing(t, 2*maxInLine, func() *Caller { return g.Caller(HTTP, here) })
		time.Sleep(time.Second)
		requireAdmittedAtOnce(t, proven, owner)
		requireAdmittedAtOnce(t, g.Caller(HTTP, elsewhere), owner)
		requireAdmittedAtOnce(t, g.Caller(Remoting, here), owner)
		requireAdmittedAtOnce(t, g.Caller(HTTP, here), Credentials{"open", "hunter2hunter2"})
	})
}

func TestTheOwnerGetsInAtTheGuessersOwnAddress(t *testing.T) {
	t.Run("at once, beside clients that keep an old secret", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			g := sampleGuard(t)
			for range 20 {
				stale := g.Caller(HTTP, here)
				keepGuessing(t, 1, func() *Caller { return stale })
			}
			time.Sleep(30 * time.Second)
			requireAdmittedAtOnce(t, g.Caller(HTTP, here), owner)
		})
	})
	t.Run("in turn, beside guessers that reconnect", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			g := sampleGuard(t)
			keepGuessing(t, 4, func() *Caller { return g.Caller(HTTP, here) })
			time.Sleep(30 * time.Second)
			var owners sync.WaitGroup
			for range 20 {
				owners.Go(func() {
					took, err := attempt(t.Context(), g.Caller(HTTP, here), owner)
					assert.LessOrEqual(t, took, 5*guessInterval)
					assert.NoError(t, err)
				})
			}
			owners.Wait()
		})
	})
}

func TestOneAccountBuysNoGuessesAtAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		insider, start := sampleGuard(t).Caller(HTTP, here), time.Now()
		for range 1 + freeGuesses + 6 {
			requireAdmittedAtOnce(t, insider, Credentials{"open", "hunter2hunter2"})
			_, err := insider.Authenticate(t.Context(), guess)
			require.ErrorIs(t, err, errBadSecret)
		}
		require.Equal(t, 6*guessInterval, time.Since(start))
	})
}

func TestWaitersAreBoundedInAllLinesTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := sampleGuard(t)
		var waiting atomic.Int64
		var guessing sync.WaitGroup
		for key := range 2 * maxInAllLines / maxInLine {
			given := Credentials{fmt.Sprint(key), "a guess"}
			for range freeGuesses + maxInLine {
				waiting.Add(1)
				guessing.Go(func() {
					defer waiting.Add(-1)
					_, _ = g.Caller(HTTP, here).Authenticate(t.Context(), given)
				})
				synctest.Wait()
			}
		}
		require.EqualValues(t, maxInAllLines, waiting.Load())
		requireAdmittedAtOnce(t, g.Caller(HTTP, here), owner)
		guessing.Wait()
		require.Zero(t, g.throttle.waiting)
	})
}

func TestOneMachinesAddressesCountAsOne(t *testing.T) {
	require.Equal(t, networkOf("[2001:db8::1]:1"), networkOf("[2001:db8::ffff:2]:2"))
	require.Equal(t, networkOf("192.0.2.1:1"), networkOf("[::ffff:192.0.2.1]:2"))
	require.NotEqual(t, networkOf("[2001:db8::1]:1"), networkOf("[2001:db8:0:1::1]:1"))
	require.NotEqual(t, networkOf("[::ffff:192.0.2.1]:1"), networkOf("[::ffff:192.0.2.2]:1"))
}
