package consumer

import (
	"context"
	"time"

	"github.com/lapse/lapse/internal/fleet"
)

// During a backlog the workers share their lanes. More transactions than the servers can
// run at once keep each other's dead row versions alive, and slow each other down to a
// crawl. Sharing guards nothing, so a worker that cannot ask Redis goes ahead.
const (
	// lanesPerWorker has one for the relay.
	lanesPerWorker = lanes + 1
	// lanePoll is slow, since a worker that frees a lane asks for the next at once.
	lanePoll = 100 * time.Millisecond
)

// leaveLane ends a batch that decided so many orders.
type leaveLane func(orders int)

func noLane(int) {}

// awaitLane waits until the fleet has a lane free, or ctx ends.
func (r *rule) awaitLane(ctx context.Context) leaveLane {
	return r.enterLane(func(lane fleet.Lane) error {
		for {
			if granted, err := lane.Ask(ctx); granted || err != nil {
				return err
			}
			select {
			case <-r.laneFreed:
			case <-time.After(lanePoll):
			}
		}
	})
}

// joinLane counts a batch that is already under way.
func (r *rule) joinLane(ctx context.Context) leaveLane {
	return r.enterLane(func(lane fleet.Lane) error { return lane.Join(ctx) })
}

func (r *rule) enterLane(enter func(fleet.Lane) error) leaveLane {
	workers := int(r.fleetSize.Load())
	lane := r.fleet.NewLane(r.info.Rule, lanesPerWorker, lanesPerWorker*workers)
	// Batches that wait for the hook or the rate are no burden to the database.
	if workers < 2 || r.confirmer != nil || r.maxRate > 0 || enter(lane) != nil {
		return noLane
	}
	return func(orders int) {
		_ = lane.Leave(r.working, orders)
		r.laneFreed.raise()
	}
}
