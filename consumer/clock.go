package consumer

import (
	"sync"
	"time"
)

// clock is the database's clock, carried forward by the local monotonic one.
// The queue runs on it, so neither the worker's wall clock nor Redis's matters.
type clock struct {
	mu       sync.RWMutex
	database time.Time // a reading
	local    time.Time // when it is believed to have been taken
}

func (c *clock) now() time.Time { return c.at(time.Now()) }

// at converts a local time.
func (c *clock) at(local time.Time) time.Time {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.local.IsZero() {
		return local
	}
	return c.database.Add(local.Sub(c.local))
}

// observe takes in a reading that the database took between asked and answered.
// Dating it at the answer errs towards late. It is kept if it is less late than
// the present estimate, or if that has proved to be early.
func (c *clock) observe(reading, asked, answered time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.local.IsZero() || reading.After(c.database.Add(answered.Sub(c.local))) || reading.Before(c.database.Add(asked.Sub(c.local))) {
		c.database, c.local = reading, answered
	}
}
