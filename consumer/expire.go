package consumer

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/lapse/lapse/delayqueue"
	"github.com/lapse/lapse/internal/stream"
	"github.com/lapse/lapse/orders"
)

const (
	// Batches in flight. With a confirm hook, most of them are waiting for it.
	lanes, lanesWithHook = 3, 16
	// A batch that was not full is given this long before the next is taken, so
	// that a trickle of orders shares transactions instead of competing for them.
	headStart = 10 * time.Millisecond
	// In a fleet large enough to keep the database busy, a full batch is given
	// this long. More of them at once would only hold their rows for longer.
	crowdedHeadStart = 500 * time.Millisecond
)

// expire takes due orders from the queue and deals with them, until the worker stops.
//
// Orders that have failed before run in lanes of their own, so however slowly
// they fail, the others do not wait.
func (w *Worker) expire() {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	width := lanes
	if w.cfg.Confirm != nil {
		width = lanesWithHook
	}
	freshLanes, suspectLanes := make(chan struct{}, width), make(chan struct{}, width)
	start := func(lanes chan struct{}, leases []delayqueue.Lease) (done chan struct{}) {
		done = make(chan struct{})
		jobs.Go(func() {
			w.deal(leases)
			<-lanes
			close(done)
		})
		return done
	}

	for {
		freshLanes <- struct{}{}
		fresh, suspects, full := w.take()
		if fresh == nil && suspects == nil {
			return
		}
		done := start(freshLanes, fresh)
		for i, group := range suspects {
			select {
			case suspectLanes <- struct{}{}:
				start(suspectLanes, group)
				continue
			case <-time.After(headStart):
			}
			w.postpone(slices.Concat(suspects[i:]...))
			break
		}
		select {
		case <-done:
		case <-time.After(w.headStart(full)):
		}
	}
}

// headStart is how long a batch runs before the next is taken, unless it ends sooner.
func (w *Worker) headStart(full bool) time.Duration {
	switch {
	case !full:
		return headStart
	case w.cfg.Confirm == nil && w.fleetSize.Load() > lanes:
		return crowdedHeadStart
	}
	return 0
}

// take waits until the worker may cancel and some order is due. It returns
// nothing once the worker is stopping.
func (w *Worker) take() (fresh []delayqueue.Lease, suspects [][]delayqueue.Lease, full bool) {
	var leases []delayqueue.Lease
	size := w.batchSize()
	_ = w.persist(w.stopping, "take from the queue", func() (err error) {
		for w.paused.Load() || w.Ready() != nil {
			if !stream.Sleep(w.stopping, 20*time.Millisecond) {
				return nil
			}
		}
		leases, err = w.fleet.Queue.Take(w.stopping, size, lease)
		return err
	})

	var failed []delayqueue.Lease
	fresh = leases[:0]
	for _, l := range leases {
		if l.Attempts == 0 {
			fresh = append(fresh, l)
		} else {
			failed = append(failed, l)
		}
	}
	if len(failed) > 0 {
		// The store finds the order at fault by itself. A hook fails a whole call,
		// so each retry mixes the orders anew into smaller calls.
		groups := 1
		if w.cfg.Confirm != nil {
			groups = lanesWithHook
			rand.Shuffle(len(failed), func(i, j int) { failed[i], failed[j] = failed[j], failed[i] })
		}
		suspects = slices.Collect(slices.Chunk(failed, (len(failed)+groups-1)/groups))
	}
	return fresh, suspects, len(leases) == size
}

func (w *Worker) batchSize() int {
	size := min(w.store.BatchSize(), delayqueue.MaxTake)
	if w.cfg.Confirm != nil {
		size = min(size, w.cfg.ConfirmBatch)
	}
	if w.cfg.MaxRate > 0 {
		size = int(min(float64(size), max(1, w.cfg.MaxRate/10)))
	}
	return size
}

// deal sees a batch through, from its leases to their settlement.
func (w *Worker) deal(leases []delayqueue.Lease) {
	if len(leases) == 0 {
		return
	}
	_, release := keepLease(w.working, w.fleet.Queue, leases[0])
	defer release()
	if !w.awaitRate(len(leases)) {
		w.postpone(leases)
		return
	}

	ctx, t := w.traceTimeouts(w.working, leases)
	verdicts, err := w.lockAndDecide(ctx, leases, t)
	cancelled := w.meters.decided(ctx, verdicts, w.terms.Grace)
	if cancelled > 0 {
		w.unsent.raise()
	}
	w.refundRate(len(leases) - cancelled)
	w.settle(ctx, leases, verdicts, t)
	t.end(verdicts, err)

	if errors.Is(err, orders.ErrPaused) {
		w.paused.Store(true)
	} else if err != nil {
		w.complain(ctx, "cancel orders", err)
		stream.Sleep(w.stopping, busyDelay)
	}
}

// lockAndDecide returns a verdict per lease. After an error, some have no standing.
func (w *Worker) lockAndDecide(ctx context.Context, leases []delayqueue.Lease, t *timeouts) ([]orders.Verdict, error) {
	verdicts, keys := make([]orders.Verdict, len(leases)), make([]string, len(leases))
	for i, l := range leases {
		verdicts[i].ID = orders.ID(l.ID)
		keys[i] = w.terms.Namespace.Lock(verdicts[i].ID)
	}
	if err := w.Ready(); err != nil && !errors.Is(err, errStopping) {
		return verdicts, err
	}

	held, err := w.locker.TryEach(ctx, keys...)
	t.locked = time.Now()
	if err != nil {
		w.meters.locked(ctx, 0, 0, len(keys))
		return verdicts, err
	}
	defer held.Unlock(ctx) //nolint:errcheck // a lock that is not released ends with its lease
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(held.Context(), cancel)()

	got := held.Keys()
	w.meters.locked(ctx, len(got), len(keys)-len(got), 0)
	ours := make([]*orders.Verdict, 0, len(got))
	for i, key := range keys {
		if len(ours) < len(got) && got[len(ours)] == key {
			ours = append(ours, &verdicts[i])
		} else {
			verdicts[i].Standing = orders.Busy
		}
	}
	if w.cfg.Confirm != nil && len(ours) > 0 {
		if ours, err = w.confirm(ctx, ours, t); err != nil {
			return verdicts, err
		}
	}
	return verdicts, w.cancel(ctx, ours, t)
}

func (w *Worker) cancel(ctx context.Context, verdicts []*orders.Verdict, t *timeouts) error {
	if len(verdicts) == 0 {
		return nil
	}
	dueBy, err := w.catchUp(ctx)
	if err != nil {
		return err
	}
	t.judging = time.Now()
	found, err := w.store.Cancel(ctx, orders.Batch{IDs: idsOf(verdicts), DueBy: dueBy, Traceparents: t.traceparents})
	t.judged = time.Now()
	for i, v := range found {
		*verdicts[i] = v
	}
	return err
}

func idsOf(verdicts []*orders.Verdict) []orders.ID {
	ids := make([]orders.ID, len(verdicts))
	for i, v := range verdicts {
		ids[i] = v.ID
	}
	return ids
}
