package consumer

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/lapse/lapse/delayqueue"
	"github.com/lapse/lapse/internal/run/stream"
	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/orders"
)

const (
	retryPage = 1000
	// retryRest is the least pause after a page of retries that got no order through.
	retryRest = 250 * time.Millisecond
	// retryTurn is how long one worker keeps the loop, in case the trouble is its own.
	retryTurn = 10 * time.Second
)

var failureBackoff = stream.Backoff{First: time.Second, Most: 3 * time.Minute}

// retryLoop tries again the orders that have failed or were blocked, until the worker
// stops. They wait in the database, and one worker at a time takes a page of them.
// So however many they are, they use one connection, for a quarter of the time.
func (r *rule) retryLoop() {
	for {
		select {
		case <-r.retryDue:
		case <-r.stopping.Done():
			return
		}
		if r.mayCancel() && r.takeRetryTurn() {
			stream.Sleep(r.stopping, heartbeatEvery)
		}
	}
}

// takeRetryTurn reports whether it used up its whole turn.
func (r *rule) takeRetryTurn() (usedUp bool) {
	held, err := r.locker.TryLock(r.stopping, r.fleet.Keys.RetryLock(r.info.Rule), 0)
	if err != nil {
		return false
	}
	defer held.Unlock(r.working) //nolint:errcheck // a lock that is not released ends with its lease
	turn, cancel := context.WithTimeout(held.Context(), retryTurn)
	defer cancel()
	for due := true; due; {
		blocked, failing := r.retryWhileFruitful(turn, true), r.retryWhileFruitful(turn, false)
		due = blocked || failing
	}
	return turn.Err() != nil
}

// retryWhileFruitful retries either blocked or failing orders, until a page gets none
// through. It then rests, and reports that more may be due.
func (r *rule) retryWhileFruitful(turn context.Context, blocked bool) (due bool) {
	for turn.Err() == nil && r.mayCancel() {
		page, err := r.store.DueRetries(r.working, blocked, r.capped(min(retryPage, r.store.RetrySize())))
		if r.warnThrottled(turn, "list the orders to retry", err); len(page) == 0 {
			return false
		}
		if result := r.retryPage(page); result.recovered == 0 {
			stream.Sleep(r.stopping, max(retryRest*time.Duration(max(1, result.failedCalls)), 3*result.inDatabase))
			return true
		}
	}
	return false
}

// retryResult is what a page of retries achieved, and what it cost.
type retryResult struct {
	recovered, failedCalls int
	inDatabase             time.Duration
}

func (r *rule) retryPage(page []store.Retry) (total retryResult) {
	// The store finds the order at fault by itself. A hook fails a whole call,
	// so each retry mixes the orders anew into smaller calls.
	groups := 1
	if r.confirmer != nil {
		groups = lanesWithHook
		rand.Shuffle(len(page), func(i, j int) { page[i], page[j] = page[j], page[i] })
	}
	var calls sync.WaitGroup
	var mu sync.Mutex
	for group := range slices.Chunk(page, (len(page)+groups-1)/groups) {
		leases := make([]delayqueue.Lease, len(group))
		for i, retry := range group {
			leases[i] = delayqueue.Lease{ID: string(retry.OrderID), Note: retry.Traceparent}
		}
		calls.Go(func() {
			r.attempt(leases, true, func(ctx context.Context, _ []delayqueue.Lease, verdicts []store.Verdict, t *batchTrace) {
				recovered := r.settleRetries(ctx, group, verdicts, t)
				mu.Lock()
				defer mu.Unlock()
				total.recovered, total.inDatabase = total.recovered+recovered, max(total.inDatabase, t.judged.Sub(t.judging))
				if slices.ContainsFunc(verdicts, func(v store.Verdict) bool { return hookFailed(v.Err) }) {
					total.failedCalls++
				}
			})
		})
	}
	calls.Wait()
	return total
}

// settleRetries records what came of some retries, and returns how many orders
// need no further one. Those that are to be looked at again go back to the queue.
func (r *rule) settleRetries(ctx context.Context, retries []store.Retry, verdicts []store.Verdict, t *batchTrace) int {
	var failures []store.Failure
	var recovered []orders.ID
	var items []delayqueue.Item
	for i, retry := range retries {
		switch v := &verdicts[i]; v.Result {
		case "":
		case store.Busy, store.Failed:
			if !errors.Is(v.Err, store.ErrSetAside) { // One that was not tried stays first in line.
				failures = append(failures, r.failure(t.context(ctx, i), v, retry))
			}
		case store.Cancelled, store.Settled, store.Held, store.Unknown:
			recovered = append(recovered, retry.OrderID)
		default:
			recovered, items = append(recovered, retry.OrderID), append(items, delayqueue.Item{ID: string(retry.OrderID), At: r.clock.now(), Note: retry.Traceparent})
		}
	}
	_, err := r.Queue.Schedule(ctx, items...)
	r.warnThrottled(ctx, "queue orders; the sweep will", err)
	if err := r.store.NoteFailures(ctx, failures, recovered); err != nil {
		r.warnThrottled(ctx, "record failures", err)
		return 0
	}
	return len(recovered)
}

// failure describes an order that is Busy or Failed, after its earlier tries.
func (r *rule) failure(ctx context.Context, v *store.Verdict, earlier store.Retry) store.Failure {
	f := store.Failure{OrderID: v.ID, Blocked: v.Result == store.Busy, RetryAt: r.clock.now(), Traceparent: earlier.Traceparent}
	if f.Blocked {
		return f
	}
	f.Reason, f.Hook, f.Waiting = store.Reason(v.Err), errors.As(v.Err, new(hookError)), errors.Is(v.Err, errWait)
	if errors.Is(v.Err, store.ErrSetAside) {
		return f
	}
	f.RetryAt = f.RetryAt.Add(failureBackoff.After(earlier.Attempts))
	if !f.Waiting {
		r.warnThrottled(ctx, r.doing("cancel an order")+"; see `lapse failures`", fmt.Errorf("order %q: %w", v.ID, v.Err))
	}
	return f
}
