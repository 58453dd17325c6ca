package consumer

import (
	"context"
	"time"

	"github.com/lapse/lapse/internal/fleet"
)

// lanePoll is slow, since a worker that frees a lane asks for the next at once.
const lanePoll = 100 * time.Millisecond

// sharedLanes is a worker's part in the lanes that the fleet shares during a backlog. More
// transactions than the servers can run at once keep each other's dead row versions alive,
// and slow each other down. Sharing guards nothing, so a worker that cannot ask Redis goes ahead.
type sharedLanes struct {
	worker *Worker
	rule   string
	freed  signal
}

func (w *Worker) lanesOf(rule string) sharedLanes {
	for _, r := range w.rules {
		if r.info.Rule == rule {
			return r.shared
		}
	}
	return sharedLanes{worker: w, rule: rule}
}

// await waits until the fleet has a lane free, or ctx ends.
func (s sharedLanes) await(ctx context.Context) (leave func(work int)) {
	return s.enter(func(lane fleet.Lane) error {
		for {
			if granted, err := lane.Ask(ctx); granted || err != nil {
				return err
			}
			select {
			case <-s.freed:
			case <-time.After(lanePoll):
			}
		}
	})
}

// join counts a batch that was taken before the backlog was known.
func (s sharedLanes) join(ctx context.Context) (leave func(work int)) {
	return s.enter(func(lane fleet.Lane) error { return lane.Join(ctx) })
}

func (s sharedLanes) enter(get func(fleet.Lane) error) (leave func(work int)) {
	workers := int(s.worker.fleetSize.Load())
	lane := s.worker.fleet.NewLane(s.rule, lanes+1, (lanes+1)*workers)
	if workers < 2 || get(lane) != nil {
		return noLane
	}
	return func(work int) {
		_ = lane.Leave(s.worker.working, work)
		s.freed.raise()
	}
}

func noLane(int) {}
