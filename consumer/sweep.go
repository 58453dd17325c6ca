package consumer

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lapse/lapse/delayqueue"
	"github.com/lapse/lapse/internal/run/stream"
	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/orders"
)

// sweep queues the unpaid orders that are overdue, or will be before the sweep
// after next. It is the repair for every event and queue entry that was lost.
func (r *rule) sweep(ctx context.Context) error {
	leave := r.background.enter(ctx)
	defer func() { leave() }()
	unanswered, err := r.store.Unanswered(ctx)
	if err != nil {
		return err
	}
	if err := r.queuePage(ctx, r.dueNow(unanswered), false); err != nil {
		return err
	}

	plan := store.SweepPlan{History: r.cfg.Retention.History, Ahead: r.lookAhead()}
	plan.Queue = func(page []store.Verdict) error {
		for part := range slices.Chunk(page, r.budget.Load().SweepCap(len(r.rules))) {
			leave()
			lookAhead, err := r.awaitRoom(ctx, len(part))
			leave = r.background.enter(ctx)
			if err == nil {
				err = r.queuePage(ctx, part, lookAhead)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	plan.AwaitDrain = func() {
		leave()
		r.awaitDrain(ctx)
		leave = r.background.enter(ctx)
	}
	held, err := r.store.Sweep(ctx, plan)
	if held > 0 {
		r.warnThrottled(ctx, "be sure that cancelling is right; see `lapse status`", fmt.Errorf("%d overdue orders are held until `lapse approve`", held))
	}
	return err
}

// sweepSoon asks for the sweep that an unexpected or revived order waits for. The
// pause lets an edit that goes row by row show its size, and leaves the database
// nine tenths of its time.
func (r *rule) sweepSoon(ctx context.Context) error {
	at := r.clock.now().Add(500 * time.Millisecond)
	if v := r.state.Load(); v.SweptAt.Add(10 * v.SweepTook).After(at) {
		at = v.SweptAt.Add(10 * v.SweepTook)
	}
	return r.Sweep.RunBy(ctx, at)
}

func (r *rule) lookAhead() time.Duration { return 2 * r.cfg.SweepEvery }

func (r *rule) horizon() time.Time { return r.clock.now().Add(r.lookAhead()) }

// awaitRoom waits until the queue can take more overdue orders, and reports
// whether it can also take n that are not due yet.
func (r *rule) awaitRoom(ctx context.Context, n int) (lookAhead bool, err error) {
	// A small queue is soon empty, so the first waits are short.
	poll := stream.Backoff{First: 10 * time.Millisecond, Most: 100 * time.Millisecond}
	for polls := 0; ; polls++ {
		due, err := r.Queue.DueBy(ctx, r.clock.now(), r.horizon())
		if err != nil {
			return false, err
		}
		if most := r.budget.Load().SweepCap(len(r.rules)); due[0] < most {
			return due[1]+n <= 2*most, nil
		}
		if !stream.Sleep(ctx, poll.After(polls)) {
			return false, ctx.Err()
		}
	}
}

// awaitDrain waits until the queue has no overdue orders, as long as they get fewer, and for ten seconds at most.
func (r *rule) awaitDrain(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, min(r.cfg.SweepEvery, 10*time.Second))
	defer cancel()
	now := r.clock.now()
	for before := math.MaxInt; ; {
		due, err := r.Queue.DueBy(ctx, now)
		if err != nil || due[0] >= before || !stream.Sleep(ctx, 500*time.Millisecond) || due[0] == 0 {
			return
		}
		before = due[0]
	}
}

func (r *rule) queuePage(ctx context.Context, verdicts []store.Verdict, lookAhead bool) error {
	horizon := r.horizon()
	var items []delayqueue.Item
	for _, v := range verdicts {
		if v.Result == store.Overdue {
			items = append(items, delayqueue.Item{ID: string(v.ID), At: v.Deadline.Add(r.info.Grace)})
		} else if lookAhead && v.LookAt.Before(horizon) {
			items = append(items, delayqueue.Item{ID: string(v.ID), At: v.LookAt})
		}
	}
	_, err := r.Queue.Schedule(ctx, items...)
	return err
}

func (r *rule) dueNow(ids []orders.ID) []store.Verdict {
	verdicts := make([]store.Verdict, len(ids))
	for i, id := range ids {
		verdicts[i] = store.Verdict{ID: id, Result: store.Overdue, Deadline: r.clock.now().Add(-r.info.Grace)}
	}
	return verdicts
}
