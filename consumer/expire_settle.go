package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/lapse/lapse/delayqueue"
	"github.com/lapse/lapse/internal/run/stream"
	"github.com/lapse/lapse/internal/store"
)

const (
	busyDelay = 200 * time.Millisecond
	// An order whose lock or row is taken stays in the queue for this many looks, and
	// only while its batch has few such orders. Otherwise it goes to the retry loop.
	busyLooks, fewBusy = 5, 100
	// An unknown order is looked for over about 35 s. After that, the sweep will
	// find it if it ever appears.
	unknownLooks = 22
)

var unknownBackoff = stream.Backoff{First: 50 * time.Millisecond, Most: 2 * time.Second}

// settle tells the queue what to do about each verdict: finish, or look again.
func (r *rule) settle(ctx context.Context, leases []delayqueue.Lease, verdicts []store.Verdict, t *batchTrace) {
	now, busy := r.clock.now(), 0
	for i := range verdicts {
		if verdicts[i].Result == store.Busy {
			busy++
		}
	}
	settlements := make([]delayqueue.Settlement, len(leases))
	var failures []store.Failure
	var failed []int
	var respelt []delayqueue.Item
	var needsSweep bool
	for i, l := range leases {
		settlements[i] = l.Done()
		switch v := &verdicts[i]; v.Result {
		case store.Cancelled, store.Settled, store.Held:
		case store.Later:
			if settlements[i] = l.Again(v.LookAt); v.Reminder != nil { // It could not be sent just now.
				settlements[i] = l.Retry(now.Add(unknownBackoff.After(l.Attempts)))
			}
		case store.Revived, store.Unexpected:
			settlements[i], needsSweep = l.Postpone(now.Add(max(busyDelay, r.state.Load().SweepTook))), true
		case store.Misspelt:
			respelt = append(respelt, delayqueue.Item{ID: string(v.Spelling), At: now, Note: l.Note})
		case store.Unknown:
			if l.Attempts < unknownLooks {
				settlements[i] = l.Retry(now.Add(unknownBackoff.After(l.Attempts)))
			}
		case store.Busy, store.Failed:
			if v.Result == store.Busy && l.Attempts < busyLooks && busy <= fewBusy {
				settlements[i] = l.Retry(now.Add(busyDelay))
			} else {
				failures, failed = append(failures, r.failure(t.context(ctx, i), v, store.Retry{Traceparent: l.Note})), append(failed, i)
			}
		default:
			if settlements[i] = l.Postpone(now.Add(busyDelay)); r.paused.Load() { // It stays due, so that operators see what the pause holds up.
				settlements[i] = l.Postpone(l.DueBy())
			}
		}
	}
	if needsSweep {
		r.warnThrottled(ctx, "ask for a sweep", r.sweepSoon(ctx))
	}
	if len(respelt) > 0 {
		_, err := r.Queue.Schedule(ctx, respelt...)
		r.warnThrottled(ctx, "queue orders; the sweep will", err)
	}
	if err := r.store.NoteFailures(ctx, failures, nil); err != nil {
		r.warnThrottled(ctx, "record failures", err)
		for _, i := range failed {
			settlements[i] = leases[i].Postpone(now.Add(failureBackoff.First))
		}
	}
	r.warnThrottled(ctx, "settle leases", r.Queue.Settle(ctx, settlements...))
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
