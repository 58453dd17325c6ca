package consumer

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lapse/lapse/delayqueue"
	"github.com/lapse/lapse/internal/run/stream"
	"github.com/lapse/lapse/internal/store"
)

const (
	// Batches in flight. With a confirm hook, most of them are waiting for it.
	lanes, lanesWithHook = 3, 16
	// A batch that was not full is given this long before the next is taken, so
	// that a trickle of orders shares transactions instead of competing for them.
	headStart = 10 * time.Millisecond
)

// expire takes due orders from the queue and deals with them, until the worker stops.
// Those that fail leave the queue for the retry loop, so the others never wait for them.
func (r *rule) expire() {
	var batches sync.WaitGroup
	defer batches.Wait()
	inFlight := make(chan struct{}, lanes)
	if r.confirmer != nil {
		inFlight = make(chan struct{}, lanesWithHook)
	}
	for backlog := false; ; {
		inFlight <- struct{}{}
		r.hook.awaitProbe(r.stopping)
		leave := noLane
		if backlog {
			leave = r.awaitLane(r.stopping)
		}
		leases, full := r.take()
		if len(leases) == 0 {
			return
		}
		if full && !backlog {
			leave = r.joinLane(r.stopping)
		}
		backlog = full
		done := make(chan struct{})
		batches.Go(func() {
			r.processBatch(leases)
			leave(len(leases))
			<-inFlight
			close(done)
		})
		if !full {
			select {
			case <-done:
			case <-time.After(headStart):
			}
		}
	}
}

// take waits until the worker may cancel and some order is due. It returns
// nothing once the worker is stopping.
func (r *rule) take() (leases []delayqueue.Lease, full bool) {
	size := r.hook.limit(r.capped(r.store.BatchSize()))
	_ = r.keepTrying(r.stopping, "take from the queue", func() (err error) {
		if waitUntil(r.stopping, r.mayCancel) {
			leases, err = r.Queue.TakeAhead(r.stopping, size, lease, r.distance.ahead())
		}
		return err
	})
	return leases, len(leases) == size
}

func (r *rule) mayCancel() bool { return !r.paused.Load() && r.ready() == nil }

// capped limits the size of a batch to what the queue, the hook and orders.max_rate allow.
func (r *rule) capped(size int) int {
	size = min(size, delayqueue.MaxTake)
	if r.confirmer != nil {
		size = min(size, r.cfg.ConfirmBatch)
	}
	if r.maxRate > 0 {
		size = int(min(float64(size), max(1, r.maxRate/10)))
	}
	return size
}

// processBatch sees a batch through, from its leases to their settlement.
func (r *rule) processBatch(leases []delayqueue.Lease) {
	_, release := keepLease(r.working, r.Queue, leases[0])
	defer release()
	r.attempt(leases, false, r.settle)
}

// attempt tries to cancel some orders, and passes their verdicts to settle.
func (r *rule) attempt(leases []delayqueue.Lease, retry bool, settle func(context.Context, []delayqueue.Lease, []store.Verdict, *batchTrace)) {
	ctx, t := r.traceBatch(r.working, leases)
	t.retry = retry
	verdicts, err := r.decide(ctx, leases, t)
	if cancelled := r.meters.decided(ctx, verdicts, r.info); cancelled > 0 {
		if cancelled >= deliveryPage {
			r.bulky.Store(true)
		}
		r.unsent.raise()
	}
	if err == nil {
		err = r.remind(ctx, verdicts)
	}
	r.stalls.note(verdicts, err, r.clock.now())
	paused := errors.Is(err, store.ErrPaused)
	if paused {
		r.paused.Store(true)
	}
	settle(ctx, leases, verdicts, t)
	t.end(verdicts, err)

	if err != nil && !paused {
		r.recheckMappingAfter(err)
		r.warnThrottled(ctx, r.doing("cancel orders"), err)
		stream.Sleep(r.stopping, busyDelay)
	}
}
