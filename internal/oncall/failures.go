package oncall

import (
	"context"
	"fmt"
	"time"

	"github.com/lapse/lapse/consumer"
	"github.com/lapse/lapse/delayqueue"
	"github.com/lapse/lapse/orders"
	"github.com/lapse/lapse/orders/postgres"
)

// MaxRetryAll is how many orders one [Desk.RetryAll] takes. The others keep their back-off.
const MaxRetryAll = 100_000

// Failures lists the orders that are stuck.
type Failures struct {
	// Total counts both kinds, listed or not.
	Total int `json:"total"`
	// Failures are tried again by themselves; oldest first.
	Failures []postgres.FailureRecord `json:"failures"`
	// Held ledger orders were named by a malformed event, and wait for a retry or a payment.
	Held []orders.State `json:"held"`

	at time.Time
}

// Failures lists up to limit orders of each kind.
func (d *Desk) Failures(ctx context.Context, limit int) (Failures, error) {
	store, err := d.own.open(ctx)
	if err != nil {
		return Failures{}, err
	}
	o, err := store.Overview(ctx, consumer.WaitReason())
	if err != nil {
		return Failures{}, err
	}
	f := Failures{Total: o.Stuck(), at: o.Now}
	if f.Failures, err = store.Failures(ctx, limit); err != nil {
		return Failures{}, err
	}
	f.Held, err = store.Held(ctx, limit)
	return f, err
}

// Rows implements [Report].
func (f Failures) Rows() (rows [][]string) {
	if f.Total > 0 {
		rows = append(rows, []string{"ORDER", "STUCK FOR", "TRIES", "REASON"})
	}
	for _, r := range f.Failures {
		rows = append(rows, []string{string(r.OrderID), Span(f.at.Sub(r.First)), Number(r.Attempts), r.Reason})
	}
	for _, s := range f.Held {
		rows = append(rows, []string{string(s.OrderID), "held", "-", s.Held})
	}
	return append(rows, tally(len(f.Failures)+len(f.Held), f.Total, "stuck order"))
}

// Retry has workers look at orders now, whatever back-off, hold or `since` was
// keeping them waiting. Each is still cancelled only if it is unpaid and overdue.
// If one is unknown, none is touched.
func (d *Desk) Retry(ctx context.Context, ids ...orders.ID) (int, error) {
	store, err := d.mapped.open(ctx)
	if err != nil {
		return 0, err
	}
	canonical := make([]orders.ID, len(ids))
	for i, id := range ids {
		if canonical[i], err = store.Canonical(id); err != nil {
			return 0, InputError{err}
		}
	}
	verdicts, err := store.Inspect(ctx, canonical)
	if err != nil {
		return 0, err
	}
	for _, v := range verdicts {
		if v.Standing == orders.Unknown {
			return 0, InputError{fmt.Errorf("there is no order %q", v.ID)}
		}
	}
	if d.ledger() {
		if err := store.Unhold(ctx, canonical...); err != nil {
			return 0, err
		}
	}
	return len(canonical), d.expedite(ctx, store, canonical)
}

// RetryAll ends the back-off of the failing orders. It releases no hold, and
// overrides no `since`: those are decisions about one order each.
func (d *Desk) RetryAll(ctx context.Context) (int, error) {
	store, err := d.mapped.open(ctx)
	if err != nil {
		return 0, err
	}
	failures, err := store.Failures(ctx, MaxRetryAll)
	if err != nil {
		return 0, err
	}
	ids, err := store.Cancellable(ctx, idsOf(failures))
	if err != nil {
		return 0, err
	}
	return len(ids), d.expedite(ctx, store, ids)
}

func (d *Desk) expedite(ctx context.Context, store *postgres.Store, ids []orders.ID) error {
	// A worker clears the failure of an order only if the queue has counted it,
	// and expediting resets that count. One that fails again is recorded again.
	if err := store.NoteFailures(ctx, nil, ids); err != nil {
		return err
	}
	items, now := make([]delayqueue.Item, len(ids)), time.Now()
	for i, id := range ids {
		items[i] = delayqueue.Item{ID: string(id), At: now}
	}
	if _, err := d.fleet.Queue.Expedite(ctx, items...); err != nil {
		return fmt.Errorf("any hold is released, but the queue cannot be reached, so retry again when Redis is back: %w", err)
	}
	return nil
}

// Held lists up to limit ledger orders that a malformed event has put on hold.
func (d *Desk) Held(ctx context.Context, limit int) ([]orders.State, error) {
	store, err := d.own.open(ctx)
	if err != nil {
		return nil, err
	}
	return store.Held(ctx, limit)
}
