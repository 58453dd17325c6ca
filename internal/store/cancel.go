package store

import (
	"context"
	"errors"
	"time"

	"github.com/lapse/lapse/orders"
)

// Batch names the orders to cancel, with those that came due first at the front.
type Batch struct {
	IDs []orders.ID
	// DueBy, unless zero, spares the orders that came due after it; they are Busy.
	DueBy time.Time
	// Confirmed is true if the confirm hook has made payment impossible, so that no guard is needed.
	Confirmed bool
	// Retry is true if the orders have failed, or were blocked, before.
	Retry bool
	// Traceparents holds the context of each order's timeout trace, where sampled.
	Traceparents map[orders.ID]string
}

// Attempt is one transaction's try at some orders.
type Attempt struct {
	Batch
	// InTurn makes it queue behind Lapse's other batches from the start, and not only at the counters.
	InTurn bool
	// CounterWait is how long it may wait for each of that many counters.
	CounterWait func(counters int) time.Duration
}

// AttemptResult is what an attempt did. Both lists keep the order of the batch.
type AttemptResult struct {
	Cancelled []orders.ID
	Deadlines []time.Time
	// Others are the orders that it did not lock.
	Others Snapshot
	// At and Decided are as in a [Verdict].
	At, Decided time.Time
	// Owes is true if it left a debt; see [DebtEngine].
	Owes bool
	// Queued is how long it waited at the counters for Lapse's other batches. Smaller
	// batches would not shorten that wait: there would be more of them.
	Queued time.Duration
	// ThenRuns is for how many orders `then` ran, and ThenTook how long that took.
	ThenRuns int
	ThenTook time.Duration
}

// ThenBudget is how long an attempt may run `then` before it gives way, since the
// rows that those statements lock may be ones that checkouts need.
const ThenBudget = 180 * time.Millisecond

// ErrOvertaken ends an attempt in which an order changed between being locked and being tested again.
var ErrOvertaken = errors.New("an order changed as it was being locked")

// Contention ends an attempt that gave way to whoever holds a row that it needs.
type Contention struct {
	Cause error
	// Waited is the lock timeout that was in force at the counters, if it came that far.
	Waited time.Duration
	// Early is true if it happened before the batch had taken its turn.
	Early bool
}

func (c *Contention) Error() string { return "gave way to the shop: " + c.Cause.Error() }

// BatchSize is how many orders one transaction should cancel just now. It
// follows how long rows stay locked, and how often the shop needs the same ones.
func (s *Store) BatchSize() int { return s.pace.batchSize() }

// RetrySize is the most orders to retry in one call, which sizes its transactions itself. Contention
// both shrinks batches and blocks orders, so at [Store.BatchSize] the retries would fall ever further behind.
func (s *Store) RetrySize() int { return s.pace.retrySize() }

// Cancel cancels the orders that are unpaid and overdue, and returns a verdict
// for each, in the order of the IDs. One order's error is that order's verdict.
// An error from Cancel itself is [ErrPaused], [ErrUnguarded],
// [ErrBrokenMapping] or the server's; the verdicts that have a result are
// then still true.
func (s *Store) Cancel(ctx context.Context, batch Batch) ([]Verdict, error) {
	pace := s.pace
	if batch.Retry {
		pace = s.retryPace
	}
	return s.isolate(ctx, batch.IDs, search{
		try:  func(p Part) error { return s.cancelPart(ctx, p, batch, pace) },
		step: StepCancel, pace: pace, suspect: batch.Retry,
	})
}

func (s *Store) cancelPart(ctx context.Context, p Part, batch Batch, pace *pace) error {
	p = s.skipStuck(ctx, p)
	for retry := false; len(p) > 0; retry = true {
		batch.IDs = p.IDs()
		start := time.Now()
		result, err := s.engine.Cancel(ctx, Attempt{
			Batch: batch, InTurn: pace.inTurn(),
			CounterWait: func(counters int) time.Duration { return pace.wait(counters, retry) },
		})
		if result.ThenRuns > 0 {
			pace.thenTook(result.ThenRuns, result.ThenTook)
		}

		switch gaveWay, contended := errors.AsType[*Contention](err); {
		case err == nil:
			pace.took(len(result.Cancelled), time.Since(start)-result.Queued)
			if s.fill(p, result); result.Owes {
				s.noteDebt()
			}
			return nil
		case errors.Is(err, ErrOvertaken) && retry:
			return ErrVetoed
		case errors.Is(err, ErrOvertaken): // The next attempt will not lock that order.
		case !contended:
			if s.is(err, TimedOut) {
				pace.took(len(p), time.Since(start))
			}
			return err
		default:
			before := len(p)
			if gaveWay.Waited > 0 && s.findStuck(ctx, p) {
				p = s.skipStuck(ctx, p)
			}
			if worthRetry := pace.gaveWay(gaveWay); len(p) == before && (retry || !worthRetry) {
				return gaveWay
			}
		}
	}
	return nil
}

// fill writes down what a committed attempt found.
func (s *Store) fill(p Part, result AttemptResult) {
	cancelled := 0
	for i, v := range p {
		if cancelled < len(result.Cancelled) && result.Cancelled[cancelled] == v.ID {
			*v = Verdict{ID: v.ID, Result: Cancelled, Deadline: result.Deadlines[cancelled], At: result.At, Decided: result.Decided}
			cancelled++
			continue
		}
		switch *v = s.judge(&result.Others.Rows[i-cancelled], result.Others.Now); {
		case v.Result != Overdue:
		case v.Obstacle != "":
			v.Result = v.Obstacle
		case s.shopCancels():
			v.Result, v.Err = Failed, errNotClosed
		default:
			v.Result = Busy
		}
	}
}
