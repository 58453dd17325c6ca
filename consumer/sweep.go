package consumer

import (
	"context"
	"time"

	"github.com/lapse/lapse/delayqueue"
	"github.com/lapse/lapse/internal/stream"
	"github.com/lapse/lapse/orders"
)

// sweepCap bounds what a sweep puts in Redis: this many overdue orders, and as
// many again that come due soon. That is about 25 MB.
const sweepCap = 100_000

// sweep queues the unpaid orders that are overdue, or will be before the sweep
// after next. It is the repair for every event and queue entry that was lost.
func (w *Worker) sweep(ctx context.Context) error {
	unanswered, err := w.store.Unanswered(ctx)
	if err != nil {
		return err
	}
	if err := w.queuePage(ctx, overdue(unanswered), false); err != nil {
		return err
	}

	leftAlone := 0
	for after, more := orders.ID(""), true; more; more = after != "" {
		lookAhead, err := w.awaitRoom(ctx)
		if err != nil {
			return err
		}
		page, err := w.store.Sweep(ctx, after)
		if err != nil {
			return err
		}
		if err := w.queuePage(ctx, page.Verdicts, lookAhead); err != nil {
			return err
		}
		leftAlone, after = leftAlone+page.LeftAlone, page.Next
	}
	if err := w.store.Swept(ctx, leftAlone); err != nil {
		return err
	}
	return w.store.SeekLateMoney(ctx)
}

func (w *Worker) horizon() time.Time { return w.clock.now().Add(2 * w.cfg.SweepEvery) }

// awaitRoom waits until the queue can take more overdue orders, and reports
// whether it can also take ones that are not due yet.
func (w *Worker) awaitRoom(ctx context.Context) (lookAhead bool, err error) {
	for {
		due, err := w.fleet.Queue.DueBy(ctx, w.clock.now(), w.horizon())
		if err != nil {
			return false, err
		}
		if due[0] < sweepCap {
			return due[1] < 2*sweepCap, nil
		}
		if !stream.Sleep(ctx, 100*time.Millisecond) {
			return false, ctx.Err()
		}
	}
}

func (w *Worker) queuePage(ctx context.Context, verdicts []orders.Verdict, lookAhead bool) error {
	now, horizon := w.clock.now(), w.horizon()
	var items []delayqueue.Item
	var failures []orders.Failure
	for _, v := range verdicts {
		switch due := v.Deadline.Add(w.terms.Grace); {
		case v.Standing == orders.Failed:
			// It is not queued: without its deadline, `since` cannot be applied.
			failures = append(failures, orders.Failure{OrderID: v.ID, Reason: v.Err.Error()})
		case v.Standing == orders.Overdue:
			items = append(items, delayqueue.Item{ID: string(v.ID), At: placeInLine(due, now)})
		case lookAhead && due.Before(horizon):
			items = append(items, delayqueue.Item{ID: string(v.ID), At: due})
		}
	}
	if _, err := w.fleet.Queue.Schedule(ctx, items...); err != nil {
		return err
	}
	return w.store.NoteFailures(ctx, failures, nil)
}

// placeInLine queues an overdue order. One that was missed lately keeps its
// place, or each loss of Redis under load would send it to the back again. An
// old backlog does go to the back, or all that comes due would wait for it.
func placeInLine(due, now time.Time) time.Time {
	if due.Before(now) && now.Sub(due) < 5*time.Minute {
		return due
	}
	return now
}

func overdue(ids []orders.ID) []orders.Verdict {
	verdicts := make([]orders.Verdict, len(ids))
	for i, id := range ids {
		verdicts[i] = orders.Verdict{ID: id, Standing: orders.Overdue}
	}
	return verdicts
}
