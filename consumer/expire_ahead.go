package consumer

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/lapse/lapse/internal/run/stream"
)

// A worker that is far from its servers takes orders a little before they are due, so that
// round trips do not make them late. The database still judges the time.
const (
	mostAhead = 10 * time.Millisecond
	// Locking this many orders or more says more about the batch than about the distance.
	slowToLock = 100
)

// roundTrip follows the shortest recent round trip to a server.
type roundTrip struct{ nanoseconds atomic.Int64 }

func (t *roundTrip) get() time.Duration { return time.Duration(t.nanoseconds.Load()) }

func (t *roundTrip) learn(took time.Duration) {
	t.nanoseconds.Store(int64(min(took, t.get()+min(took, mostAhead)/16)))
}

// distance is how far a worker is from the lock nodes and from the database.
type distance struct{ locks, database roundTrip }

// locked learns from how long it took to lock that many orders.
func (d *distance) locked(orders int, took time.Duration) {
	if orders < slowToLock {
		d.locks.learn(took)
	}
}

// ahead is how early to take an order. It is in whole milliseconds, like the queue's times, and so 0 for servers close by.
func (d *distance) ahead() time.Duration {
	return min(2*d.locks.get()+d.lead(), mostAhead).Truncate(time.Millisecond)
}

// lead is how early to ask the database. The worker's clock lags by the way back from there,
// and the request needs the way out. The heartbeat, which measures that, is no light
// query, so the lock nodes bound it. A request that still comes too early is repeated.
func (d *distance) lead() time.Duration {
	return max(0, min(d.database.get(), d.locks.get(), mostAhead/2)-time.Millisecond)
}

// awaitDue waits for orders that were taken ahead.
func (r *rule) awaitDue(ctx context.Context, dueBy time.Time) {
	left := dueBy.Sub(r.clock.now())
	if !r.info.Ledger { // The ledger must first catch up with all events up to the deadline.
		left -= r.distance.lead()
	}
	if left > 0 {
		stream.Sleep(ctx, min(left, mostAhead))
	}
}
