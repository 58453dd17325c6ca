package delayqueue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// ErrLeaseLost is returned by Extend when the entries have been handed out again.
var ErrLeaseLost = errors.New("delayqueue: the lease ran out")

// Settlement says how a lease ends. Pass it to [Queue.Settle].
type Settlement struct {
	id       string
	batch    *batch
	place    int
	done     bool
	at       int64
	attempts int
}

// Done removes the entry, unless it was scheduled again during the lease.
func (l Lease) Done() Settlement {
	return Settlement{id: l.ID, batch: l.batch, place: l.place, done: true}
}

// Again puts the entry back for a time, and ends any back-off.
func (l Lease) Again(at time.Time) Settlement { return l.back(at, 0) }

// Retry puts the entry back after a failure. It counts an attempt, and Schedule
// cannot bring the entry forward.
func (l Lease) Retry(at time.Time) Settlement { return l.back(at, l.Attempts+1) }

// Postpone puts the entry back as it was, for when nothing was learnt about it.
func (l Lease) Postpone(at time.Time) Settlement { return l.back(at, l.Attempts) }

func (l Lease) back(at time.Time, attempts int) Settlement {
	return Settlement{id: l.ID, batch: l.batch, at: score(at), attempts: attempts}
}

// Settle ends leases. A lease that is stale, because it is settled already or
// its entry was handed out again, changes nothing.
func (q *Queue) Settle(ctx context.Context, settlements ...Settlement) error {
	byBatch := map[*batch][]*Settlement{}
	for i, s := range settlements {
		byBatch[s.batch] = append(byBatch[s.batch], &settlements[i])
	}
	delete(byBatch, nil) // zero values, which hold nothing
	for b, settlements := range byBatch {
		if err := q.run(ctx, settleScript, b.shard, b.settleArgs(settlements)...).Err(); err != nil {
			return fmt.Errorf("delayqueue: settle: %w", err)
		}
	}
	return nil
}

// settleArgs names no ID when the whole batch is done, as it usually is.
func (b *batch) settleArgs(settlements []*Settlement) []any {
	whole := len(settlements) == b.size
	for i, s := range settlements {
		whole = whole && s.done && s.place == i
	}
	if whole {
		return []any{b.token}
	}
	var done, back []any
	for _, s := range settlements {
		if s.done {
			done = append(done, s.id)
		} else {
			back = append(back, s.id, s.at, s.attempts)
		}
	}
	return slices.Concat([]any{b.token, len(done)}, done, back)
}

// Extend makes l, and every unsettled lease of the same Take, last for at least
// d from now.
func (q *Queue) Extend(ctx context.Context, l Lease, d time.Duration) error {
	if l.batch == nil {
		return ErrLeaseLost
	}
	held, err := q.run(ctx, extendScript, l.batch.shard, l.batch.token, d.Milliseconds()).Bool()
	switch {
	case err != nil:
		return fmt.Errorf("delayqueue: extend: %w", err)
	case !held:
		return ErrLeaseLost
	}
	return nil
}
