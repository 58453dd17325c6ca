// Package reopen undoes cancellations under the orders' locks, for a worker and for the
// command line alike.
package reopen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lapse/lapse/delayqueue"
	"github.com/lapse/lapse/internal/run/stream"
	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/locking"
	"github.com/lapse/lapse/orders"
)

const (
	// batchSize orders are locked and reopened together.
	batchSize = 1000
	// busyFor is how long orders whose lock or rows are taken are tried again.
	busyFor, busyPause = 5 * time.Second, 25 * time.Millisecond
)

// ErrBusy is the error of an order that stayed Busy.
var ErrBusy = errors.New("its lock, its row or its stock is in use; try again")

// Reopener has what a reopening needs.
type Reopener struct {
	Store  *store.Store
	Locker *locking.Locker
	// Queue gets the reopened orders, so that they lapse on time.
	Queue *delayqueue.Queue

	shared *stream.Batcher[orders.ID, store.Verdict]
}

// Reopen returns a verdict for each distinct order. On error, it returns those that it had reached.
func (r Reopener) Reopen(ctx context.Context, ids []orders.ID, options store.ReopenOptions) (all []store.Verdict, err error) {
	if err := r.Store.CheckCanReopen(options); err != nil {
		return nil, err
	}
	seen := make(map[orders.ID]bool, len(ids))
	for batch := range slices.Chunk(ids, batchSize) {
		resolved, err := r.Store.Resolve(ctx, batch)
		if err != nil {
			return all, err
		}
		var pending []orders.ID
		for _, v := range resolved {
			if store.IsInvalid(v.Err) {
				all = append(all, store.Verdict{ID: v.ID, Result: store.Refused, Err: v.Err})
			} else if !seen[v.ID] {
				seen[v.ID], pending = true, append(pending, v.ID)
			}
		}
		verdicts, err := r.reopenBatch(ctx, pending, options)
		if all = append(all, verdicts...); err != nil {
			return all, err
		}
	}
	return all, nil
}

func (r Reopener) reopenBatch(ctx context.Context, ids []orders.ID, options store.ReopenOptions) (done []store.Verdict, err error) {
	for progress := time.Now(); len(ids) > 0; {
		verdicts, err := r.attemptShared(ctx, ids, options)
		ids = nil
		for _, v := range verdicts {
			switch {
			case v.Result == "":
			case v.Result != store.Busy:
				done, progress = append(done, v), time.Now()
			case time.Since(progress) > busyFor:
				done = append(done, store.Verdict{ID: v.ID, Result: store.Busy, Err: ErrBusy})
			default:
				ids = append(ids, v.ID)
			}
		}
		if err != nil || len(ids) > 0 && !stream.Sleep(ctx, busyPause) {
			return done, cmp.Or(err, ctx.Err())
		}
	}
	return done, nil
}

func (r Reopener) attempt(ctx context.Context, ids []orders.ID, options store.ReopenOptions) ([]store.Verdict, error) {
	ns, keys := r.Store.Info().Namespace, make([]string, len(ids))
	for i, id := range ids {
		keys[i] = ns.Lock(id)
	}
	held, err := r.Locker.TryEach(ctx, keys...)
	if err != nil {
		return nil, fmt.Errorf("lock the orders: %w", err)
	}
	defer held.Unlock(ctx) //nolint:errcheck // a lock that is not released ends with its lease

	var ours []orders.ID
	var busy []store.Verdict
	for i, got := 0, held.Keys(); i < len(ids); i++ {
		if len(ours) < len(got) && got[len(ours)] == keys[i] {
			ours = append(ours, ids[i])
		} else {
			busy = append(busy, store.Verdict{ID: ids[i], Result: store.Busy})
		}
	}
	verdicts, err := r.Store.Reopen(ctx, ours, options)
	var items []delayqueue.Item
	for _, v := range verdicts {
		if !v.LookAt.IsZero() {
			items = append(items, delayqueue.Item{ID: string(v.ID), At: v.LookAt})
		}
	}
	_, _ = r.Queue.Schedule(ctx, items...) // If this fails, a sweep queues them.
	return append(verdicts, busy...), err
}
