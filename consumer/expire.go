package consumer

import (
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

	ctx, t := w.traceTimeouts(w.working, leases)
	verdicts, err := w.decide(ctx, leases, t)
	cancelled := w.meters.decided(ctx, verdicts, w.terms.Grace)
	if cancelled > 0 {
		w.unsent.raise()
	}
	w.settle(ctx, leases, verdicts, t)
	t.end(verdicts, err)

	if errors.Is(err, orders.ErrPaused) {
		w.paused.Store(true)
	} else if err != nil {
		w.doubtMapping(err)
		w.complain(ctx, "cancel orders", err)
		stream.Sleep(w.stopping, busyDelay)
	}
}
