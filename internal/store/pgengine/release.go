package pgengine

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/orders"
)

const (
	// counterWork is what a batch may spend on one table of counters, beyond one wait.
	counterWork = 80 * time.Millisecond
	// turnWait is how long a batch queues behind Lapse's other batches. It is
	// short when `then` has locked rows that a checkout might need.
	turnWait          = 1500 * time.Millisecond
	turnWaitAfterThen = 50 * time.Millisecond
)

// counterSum is what a batch gives back to one table of counters.
type counterSum struct {
	rows      int
	ambiguous bool
	arrays    []*string
}

// args are the parameters of the statements that take a sum.
func (sum counterSum) args() []any {
	args := make([]any, len(sum.arrays))
	for i, literal := range sum.arrays {
		args[i] = *literal
	}
	return args
}

// sumCounters returns sums that are complete after the next flush.
func sumCounters(t *tx, ids string) []counterSum {
	sums := make([]counterSum, len(t.mapping.Counters))
	for i, counter := range t.mapping.Counters {
		t.batch.Queue(counter.sum, ids).QueryRow(func(row pgx.Row) error {
			return row.Scan(&sums[i].rows, &sums[i].ambiguous, &sums[i].arrays)
		})
	}
	return sums
}

// addCounters queues the transaction's last statements. They travel with the
// COMMIT, so the rows that checkouts compete for are never locked while the
// server waits for the worker.
func (c *cancellation) addCounters(t *tx, sums []counterSum) error {
	rows := 0
	for i, sum := range sums {
		if sum.ambiguous {
			return t.mapping.Counters[i].Ambiguous()
		}
		rows += sum.rows
	}
	if rows == 0 {
		return nil
	}

	// A batch with one counter holds no other while it waits. So it needs no turn, and
	// if that counter is stuck, it keeps nobody else waiting.
	c.InTurn = c.InTurn || rows == 1
	if !c.InTurn {
		wait := turnWait
		if len(c.Then) > 0 {
			wait = turnWaitAfterThen
		}
		t.timeouts(wait, t.limits.statement)
		t.queue("Turn").QueryRow(func(row pgx.Row) error {
			err := row.Scan(&c.result.Queued)
			c.InTurn = err == nil
			return err
		})
	}

	// lock_timeout starts again at each row, so a batch also has a budget in all.
	c.waited = c.CounterWait(rows)
	budget := t.limits.statement
	if len(c.result.Cancelled) > 1 {
		budget = c.waited + counterWork
	}
	t.timeouts(c.waited, budget)
	t.batch.Queue("SET LOCAL enable_hashjoin = off")
	for i, sum := range sums {
		if sum.rows > 0 {
			t.batch.Queue(t.mapping.Counters[i].add, sum.args()...)
		}
	}
	t.timeouts(c.waited, t.limits.statement)
	return nil
}

func (e *engine) LockedCounters(ctx context.Context, ids []orders.ID) (counters []store.Counter, err error) {
	err = e.transact(ctx, batchRows, func(t *tx) error {
		sums := sumCounters(t, array(ids))
		if err := t.flush(ctx); err != nil {
			return err
		}
		t.awaitTurn(turnWait) // Otherwise Lapse's other batches would look like the shop.
		for i, sum := range sums {
			if sum.rows > 0 {
				t.batch.Queue(t.mapping.Counters[i].findLocked, sum.args()...).Query(func(rows pgx.Rows) error {
					counter := store.Counter{Locked: true}
					_, err := pgx.ForEachRow(rows, []any{&counter.Name, &counter.Value}, func() error {
						counters = append(counters, counter)
						return nil
					})
					return err
				})
			}
		}
		t.discard()
		return nil
	})
	return counters, err
}

func (e *engine) Counters(ctx context.Context, ids []orders.ID, names []string) (counters []store.Counter, err error) {
	err = e.transact(ctx, batchRows, func(t *tx) error {
		collect(t, "LookAtCounters", []any{array(ids), names}, pgx.RowToStructByPos[store.Counter], &counters)
		t.discard()
		return nil
	})
	return counters, err
}

func (e *engine) Amounts(ctx context.Context, ids []orders.ID) (all []store.ReleasedAmount, err error) {
	var ambiguous error
	err = e.transact(ctx, limitsFor(len(ids)), func(t *tx) error {
		t.batch.Queue("SET TRANSACTION READ ONLY")
		for _, c := range t.mapping.Counters {
			t.batch.Queue(render("Amounts", c), array(ids)).Query(func(rows pgx.Rows) error {
				a, counters := store.ReleasedAmount{Release: c.Release}, 0
				_, err := pgx.ForEachRow(rows, []any{&a.Key, &a.Amount, &counters, &a.Has}, func() error {
					if a.Missing = counters == 0; counters > 1 {
						ambiguous = c.Ambiguous()
					}
					all = append(all, a)
					a.Key = nil
					return nil
				})
				return err
			})
		}
		return nil
	})
	if err = cmp.Or(err, ambiguous); err != nil {
		return nil, err
	}
	return all, nil
}
