package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lapse/lapse/orders"
)

const (
	reasonRevived   = "it was %s before and is open again with no later deadline, so what it held would be given back twice"
	reasonForgotten = "it became overdue with a deadline older than retention.history, so it may have been %s before"
)

// SweepResult describes a finished sweep.
type SweepResult struct {
	Began time.Time
	// LeftAlone counts the overdue orders from before Since, and Oldest is the most overdue of those that it queued.
	LeftAlone int
	Since     time.Time
	Oldest    orders.ID
	// Until, unless zero, is the time before which it accounted for every overdue order.
	Until time.Time
}

// errSurprised ends a walk that has met more surprises than it may accept.
var errSurprised = errors.New("orders keep becoming overdue by surprise")

// SweepPlan is what a sweep needs from its worker.
type SweepPlan struct {
	// History is how long outcomes are kept.
	History time.Duration
	// Queue gets a page at a time of the orders that are Overdue, or Later and need
	// a look within Ahead. It may get others too.
	Queue func([]Verdict) error
	Ahead time.Duration
	// AwaitDrain, if set, gives the workers a little time for a backlog that has been queued. That spares listing it.
	AwaitDrain func()
}

// Sweep goes through the unpaid orders, and queues those that need a look. It applies [Config.Since] and
// the brake, holds revived orders, and records the ones that fail. It returns how many of the overdue orders are held.
func (s *Store) Sweep(ctx context.Context, plan SweepPlan) (held int, err error) {
	if _, err := s.CheckMapping(ctx); err != nil { // or else an ID of a widened column would be passed over
		return 0, err
	}
	b, err := s.readBrake(ctx)
	if err != nil {
		return 0, err
	}
	began := b.Now
	if !s.setup.Ledger && !b.OthersLead {
		if err := b.release(ctx); err != nil {
			return 0, err
		}
	}
	// The test is a walk of its own. It starts after the first sign of an edit,
	// and so cannot see half of the table from before it.
	for allowed, walks := toleratedSurprises, 1; ; walks++ {
		if b, err = s.readBrake(ctx); err != nil {
			return 0, err
		}
		w := &walk{brake: b, allowed: allowed, plan: plan}
		if err = w.eachSorted(ctx, b.reach(plan.Ahead), func(p page, s sorted) error { return w.page(ctx, p, s) }); err == nil {
			return w.held, w.finish(ctx, began)
		} else if !errors.Is(err, errSurprised) || walks == 3 {
			return 0, err
		}
		t, err := b.count(ctx)
		if allowed = toleratedSurprises; err == nil && t.trips() {
			err = b.trip(ctx, t)
		} else {
			allowed += t.surprises
		}
		if err != nil {
			return 0, err
		}
	}
}

// walk is the pass of a sweep that queues orders.
type walk struct {
	*brake
	// allowed is how many more surprises it may accept.
	allowed int
	plan    SweepPlan
	backlog backlog

	open, failed, held, leftAlone int
	oldest                        Verdict
}

func (w *walk) page(ctx context.Context, p page, s sorted) error {
	if w.allowed -= len(s.surprising); w.allowed < 0 && !w.Stopped {
		return errSurprised
	}
	w.open, w.failed, w.leftAlone = w.open+s.open, w.failed+len(s.failed), w.leftAlone+s.leftAlone

	var held, precautions []Verdict
	if w.Stopped || w.Holding {
		held, s.surprising = s.surprising, nil
	}
	if w.Stopped {
		precautions, s.expected = partition(s.expected, func(v Verdict) bool {
			return v.Obstacle == Unexpected && !beforeSince(v, w.since)
		})
	}
	forgotten, surprising := partition(s.surprising, func(v Verdict) bool {
		return v.Deadline.Before(w.Now.Add(-w.plan.History)) && !beforeSince(v, w.since)
	})
	// What is due after the next `until` can be no surprise, so a worker that keeps up lists nothing.
	found, _ := partition(slices.Concat(s.unlisted(), surprising), func(v Verdict) bool {
		return !w.setup.Ledger && v.Deadline.Add(w.cfg.Grace).Before(w.nextUntil())
	})
	found = w.backlog.take(found, func(v Verdict) bool { return v.Obstacle == "" && !w.surprise(v) && !beforeSince(v, w.since) })
	placed := len(held) + len(precautions) + len(s.revived) + len(forgotten)
	if w.held += s.held + placed; placed+len(found) > 0 {
		err := w.engine.PlaceHolds(ctx, []NewHolds{
			w.surpriseHolds(held), w.precautionHolds(precautions),
			{Orders: s.revived, Cause: CauseRevived, Reason: fmt.Sprintf(reasonRevived, w.cfg.Done())},
			{Orders: forgotten, Cause: CauseRevived, Reason: fmt.Sprintf(reasonForgotten, w.cfg.Done())},
		}, found)
		if err != nil {
			return err
		}
	}

	// A failed order is not queued: without its deadline, `since` cannot be applied.
	failures := make([]Failure, len(s.failed))
	for i, v := range s.failed {
		failures[i] = Failure{OrderID: v.ID, Reason: Reason(v.Err)}
	}
	queued := slices.DeleteFunc(slices.Concat(s.expected, surprising, s.later), func(v Verdict) bool {
		return beforeSince(v, w.since) || s.retrying[v.ID]
	})
	for _, v := range queued {
		if v.Result == Overdue && (w.oldest.ID == "" || v.Deadline.Before(w.oldest.Deadline)) {
			w.oldest = v
		}
	}
	_, err := w.checkLateMoney(ctx, p.reopened)
	return errors.Join(err, w.NoteFailures(ctx, failures, nil), w.plan.Queue(queued), w.backlog.shrink(ctx, w.Store, mostUnlisted))
}

func (w *walk) nextUntil() time.Time { return w.Now.Add(-commitSlack) }

// finish records the sweep. It has not accounted for the orders that a stop keeps
// waiting, nor for those that a broken mapping hides: their return must be no surprise.
func (w *walk) finish(ctx context.Context, began time.Time) error {
	if w.backlog.size > 0 && w.plan.AwaitDrain != nil {
		w.plan.AwaitDrain()
	}
	if err := w.backlog.shrink(ctx, w.Store, 0); err != nil {
		return err
	}
	blind := tally{surprises: w.failed, open: w.open + w.failed}.trips()
	result := SweepResult{Began: began, LeftAlone: w.leftAlone, Since: w.since, Oldest: w.oldest.ID}
	if !w.Stopped && !blind {
		result.Until = w.nextUntil()
	}
	if !w.Accepted && !w.OthersLead && !w.Stopped {
		if err := w.engine.AcceptMapping(ctx); err != nil {
			return err
		}
	}
	return w.engine.RecordSweep(ctx, result)
}

func beforeSince(v Verdict, since time.Time) bool {
	return !v.Deadline.IsZero() && v.Deadline.Before(since)
}
