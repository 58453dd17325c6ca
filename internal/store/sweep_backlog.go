package store

import (
	"context"
	"time"

	"github.com/lapse/lapse/orders"
)

// A sweep lists the overdue orders that it finds, so that they are no surprise to the next.
// Most of a backlog is cancelled within seconds, so a sweep keeps that in mind, and
// lists what is left of it before it records anything.
const (
	// leastBacklog is how many orders of one part make a backlog.
	leastBacklog = 500
	// mostUnlisted is more than the queue takes from a sweep, so the oldest are cancelled by then.
	mostUnlisted = 120_000
)

// backlog holds the orders that a walk has queued and not yet listed, oldest part first.
type backlog struct {
	parts [][]unlisted
	size  int
}

// unlisted is as much of a [Verdict] as a listing needs.
type unlisted struct {
	id       orders.ID
	deadline time.Time
}

// take keeps those of the found orders that can go ahead unlisted, if they are many, and returns the others.
func (b *backlog) take(found []Verdict, goesAhead func(Verdict) bool) []Verdict {
	ahead, others := partition(found, goesAhead)
	if len(ahead) < leastBacklog {
		return found
	}
	part := make([]unlisted, len(ahead))
	for i, v := range ahead {
		part[i] = unlisted{v.ID, v.Deadline}
	}
	b.parts, b.size = append(b.parts, part), b.size+len(part)
	return others
}

// shrink lets go of the oldest parts until no more than most orders are kept, and lists those that are still open.
func (b *backlog) shrink(ctx context.Context, s *Store, most int) error {
	for b.size > most {
		part := b.parts[0]
		b.parts[0], b.parts, b.size = nil, b.parts[1:], b.size-len(part)
		ids := make([]orders.ID, len(part))
		for i, order := range part {
			ids[i] = order.id
		}
		verdicts, err := s.Inspect(ctx, ids)
		if err != nil {
			return err
		}
		var left []Verdict
		for i, v := range verdicts {
			if v.Result != Settled && v.Result != Unknown {
				left = append(left, Verdict{ID: v.ID, Deadline: part[i].deadline})
			}
		}
		if len(left) > 0 {
			if err := s.engine.PlaceHolds(ctx, nil, left); err != nil {
				return err
			}
		}
	}
	return nil
}
