package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/lapse/lapse/internal/stream"
)

const (
	// pulseEvery is how soon a worker notices a pause, a loss of Redis data, or
	// outcomes that a dead worker left unannounced.
	pulseEvery = 500 * time.Millisecond
	// Every so many pulses, a worker also looks for what should never happen.
	pulsesPerPatrol = 5
)

// pulse keeps the worker's view of the servers fresh, and reports it to the fleet.
func (w *Worker) pulse(ctx context.Context) {
	for n := 0; ; n++ {
		w.complain(ctx, "reach the servers", w.beat(ctx))
		if err := w.report(ctx); err == nil && n%pulsesPerPatrol == 0 {
			w.complain(ctx, "patrol", w.patrol(ctx))
		}
		if !stream.Sleep(ctx, pulseEvery) {
			break
		}
	}
	farewell, cancel := context.WithTimeout(w.working, time.Second)
	defer cancel()
	_ = w.fleet.forget(farewell, w.self.Name) // or else its silence removes it
}

func (w *Worker) report(ctx context.Context) error {
	self := w.self
	self.Stalled = w.stalls.longest(w.clock.now())
	if problem := w.Ready(); problem != nil {
		self.Problem = problem.Error()
	}
	size, err := w.fleet.report(ctx, self)
	w.fleetSize.Store(size)
	return err
}

// beat returns once the worker has a view of the servers that is newer than the call.
func (w *Worker) beat(ctx context.Context) error {
	_, err := w.refreshes.Do(ctx, struct{}{})
	return err
}

// patrol puts back the chores' entries in case they were deleted, and ends the
// transactions of frozen workers.
func (w *Worker) patrol(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	return errors.Join(w.fleet.restoreChores(ctx, w.clock.now().Add(w.cfg.SweepEvery)), w.store.EndStuck(ctx))
}
