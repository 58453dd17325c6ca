package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/lapse/lapse/delayqueue"
	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/orders"
)

// decide returns a verdict per lease. On error, undecided orders have an empty result and are retried.
func (r *rule) decide(ctx context.Context, leases []delayqueue.Lease, t *batchTrace) (verdicts []store.Verdict, err error) {
	verdicts, open := make([]store.Verdict, len(leases)), make(store.Part, len(leases))
	for i, l := range leases {
		verdicts[i].ID, open[i] = orders.ID(l.ID), &verdicts[i]
	}
	if err := r.ready(); err != nil && !errors.Is(err, errStopping) {
		return verdicts, err
	}
	defer r.needlessLooks.learn(verdicts)
	dueBy := leases[0].DueBy()
	if r.maxRate > 0 || r.needlessLooks.worthPrefiltering() { // only what is overdue waits for the cap
		r.awaitDue(ctx, dueBy)
		open, err = r.prefilter(ctx, open)
		if t.endPrefiltered(verdicts); len(open) == 0 {
			return verdicts, err
		}
	}
	if r.maxRate > 0 {
		done := r.stalls.follow(open, "it waits for orders.max_rate", r.clock.now())
		allowed := r.awaitRate(len(open))
		if done(); !allowed {
			return verdicts, nil
		}
		defer r.refundRate(open)
		t.began = time.Now()
	}
	return verdicts, r.lockAndCancel(ctx, open, dueBy, t)
}

func (r *rule) lockAndCancel(ctx context.Context, verdicts store.Part, dueBy time.Time, t *batchTrace) error {
	keys := make([]string, len(verdicts))
	for i, v := range verdicts {
		keys[i] = r.lockKey(v.ID)
	}
	held, err := r.locker.TryEach(ctx, keys...)
	t.locked = time.Now()
	if err != nil {
		r.meters.locked(ctx, 0, 0, len(keys))
		return err
	}
	defer held.Unlock(ctx) //nolint:errcheck // a lock that is not released ends with its lease
	r.distance.locked(len(keys), t.locked.Sub(t.began))
	r.awaitDue(ctx, dueBy)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(held.Context(), cancel)()

	got := held.Keys()
	r.meters.locked(ctx, len(got), len(keys)-len(got), 0)
	ours := make(store.Part, 0, len(got))
	for i, key := range keys {
		if len(ours) < len(got) && got[len(ours)] == key {
			ours = append(ours, verdicts[i])
		} else {
			verdicts[i].Result = store.Busy
		}
	}
	if r.confirmer != nil && len(ours) > 0 {
		if err := r.verifyCutover(ctx); err != nil { // The hook may itself cancel.
			return err
		}
		if ours, err = r.confirm(ctx, ours, t); err != nil {
			return err
		}
	}
	return r.cancel(ctx, ours, t)
}

func (r *rule) cancel(ctx context.Context, verdicts store.Part, t *batchTrace) error {
	if len(verdicts) == 0 {
		return nil
	}
	defer r.stalls.follow(verdicts, "", r.clock.now())()
	dueBy, err := r.catchUp(ctx)
	if err != nil {
		return err
	}
	if err := r.verifyCutover(ctx); err != nil {
		return err
	}
	t.judging = time.Now()
	found, err := r.store.Cancel(ctx, store.Batch{IDs: verdicts.IDs(), DueBy: dueBy, Confirmed: r.confirmer != nil, Retry: t.retry, Traceparents: t.traceparents})
	t.judged = time.Now()
	for i, v := range found {
		*verdicts[i] = v
	}
	return err
}
