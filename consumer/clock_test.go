package consumer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheClockIsNeverAheadOfTheDatabase(t *testing.T) {
	var c clock
	local := time.Now()
	// observe takes a reading whose answer needs delay to come back, and returns the clock's error.
	observe := func(offset, delay time.Duration) time.Duration {
		local = local.Add(time.Second)
		c.observe(local.Add(offset), local.Add(-time.Millisecond), local.Add(delay))
		return c.at(local).Sub(local.Add(offset))
	}
	require.Equal(t, -9*time.Millisecond, observe(time.Hour, 9*time.Millisecond))
	require.Equal(t, -time.Millisecond, observe(time.Hour, time.Millisecond))
	require.Equal(t, -time.Millisecond, observe(time.Hour, 500*time.Millisecond), "a slow answer spoils nothing")
	require.Equal(t, -2*time.Millisecond, observe(-time.Hour, 2*time.Millisecond), "the database's clock was set back")
}

func TestAnUnknownOrderIsLookedForOverHalfAMinute(t *testing.T) {
	var total time.Duration
	for looks := range unknownLooks {
		total += unknownBackoff.After(looks)
	}
	require.Greater(t, total, 30*time.Second)
}
