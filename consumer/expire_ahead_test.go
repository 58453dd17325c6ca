package consumer

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOrdersAreTakenAheadByTheShortestRecentTrips(t *testing.T) {
	const ms = time.Millisecond
	var d distance
	for _, c := range []struct{ locks, database, ahead, lead time.Duration }{
		{2 * ms, ms / 2, 4 * ms, 0},
		{2 * ms, 3 * ms, 5 * ms, ms},
		{time.Second, time.Second, mostAhead, 4 * ms},
	} {
		for range 100 {
			d.locked(1, c.locks)
			d.database.learn(c.database)
		}
		assert.Equal(t, c.ahead, d.ahead())
		assert.Equal(t, c.lead, d.lead())
	}
	d.locked(1, 300*time.Microsecond)
	assert.Zero(t, d.ahead(), "one short trip is enough")
	d.locked(slowToLock, time.Second)
	assert.Zero(t, d.ahead(), "a large batch says nothing about the distance")
}
