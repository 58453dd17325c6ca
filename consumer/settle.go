package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lapse/lapse/delayqueue"
	"github.com/lapse/lapse/internal/stream"
	"github.com/lapse/lapse/orders"
)

const (
	busyDelay = 200 * time.Millisecond
	// An unknown order is looked for over about 35 s. After that, the sweep will
	// find it if it ever appears.
	unknownLooks = 22
)

var (
	unknownBackoff = stream.Backoff{First: 50 * time.Millisecond, Most: 2 * time.Second}
	failureBackoff = stream.Backoff{First: time.Second, Most: 3 * time.Minute}
)

// settle tells the queue what to do about each verdict: finish, or look again.
func (w *Worker) settle(ctx context.Context, leases []delayqueue.Lease, verdicts []orders.Verdict, t *timeouts) {
	now := w.clock.now()
	settlements := make([]delayqueue.Settlement, len(leases))
	var failures []orders.Failure
	var recovered, stalled []orders.ID
	var respelt []delayqueue.Item
	var doubtful bool
	for i, l := range leases {
		switch v := verdicts[i]; v.Standing {
		case orders.Revived, orders.Unexpected:
			stalled = append(stalled, v.ID)
			settlements[i], doubtful = l.Postpone(now.Add(max(busyDelay, w.view.Load().SweepTook))), true
		case orders.Misspelt:
			settlements[i], respelt = l.Done(), append(respelt, delayqueue.Item{ID: string(v.Spelling), At: now, Note: l.Note})
		case orders.Cancelled, orders.Settled, orders.Later, orders.Held:
			if settlements[i] = l.Done(); v.Standing == orders.Later {
				settlements[i] = l.Again(v.Deadline.Add(w.terms.Grace))
			}
			if l.Attempts > 0 {
				recovered = append(recovered, v.ID)
			}
		case orders.Unknown:
			if settlements[i] = l.Done(); l.Attempts < unknownLooks {
				settlements[i] = l.Retry(now.Add(unknownBackoff.After(l.Attempts)))
			}
		case orders.Failed:
			settlements[i] = l.Retry(now.Add(failureBackoff.After(l.Attempts)))
			_, hook := errors.AsType[hookError](v.Err)
			failures = append(failures, orders.Failure{OrderID: v.ID, Reason: orders.Reason(v.Err), Hook: hook})
			if !errors.Is(v.Err, errWait) {
				w.complain(t.context(ctx, i), "cancel an order; see `lapse failures`", fmt.Errorf("order %q: %w", v.ID, v.Err))
			}
		default:
			settlements[i], stalled = l.Postpone(now.Add(busyDelay)), append(stalled, orders.ID(l.ID))
		}
	}
	w.stalls.note(stalled, now)
	if doubtful {
		w.complain(ctx, "ask for a sweep", w.sweepSoon(ctx))
	}
	if len(respelt) > 0 {
		_, err := w.fleet.Queue.Schedule(ctx, respelt...)
		w.complain(ctx, "queue orders; the sweep will", err)
	}
	w.complain(ctx, "record failures", w.store.NoteFailures(ctx, failures, recovered))
	w.complain(ctx, "settle leases", w.fleet.Queue.Settle(ctx, settlements...))
}

// postpone gives leases back untouched. If that fails, they run out.
func (w *Worker) postpone(leases []delayqueue.Lease) {
	w.settle(w.working, leases, make([]orders.Verdict, len(leases)), nil)
}

// keepLease extends a Take's leases until release is called. The context ends
// if they are lost.
func keepLease(ctx context.Context, queue *delayqueue.Queue, l delayqueue.Lease) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for stream.Sleep(ctx, lease/4) {
			if errors.Is(queue.Extend(ctx, l, lease), delayqueue.ErrLeaseLost) {
				return
			}
		}
	}()
	return ctx, cancel
}
