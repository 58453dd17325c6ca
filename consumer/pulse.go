package consumer

import (
	"context"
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
			w.complain(ctx, "patrol", w.patrol(ctx, n == 0))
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
// transactions of frozen workers. A worker that starts sweeps at once, since its
// mapping may be new.
func (w *Worker) patrol(ctx context.Context, starting bool) error {
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	at := w.clock.now().Add(w.cfg.SweepEvery)
	if starting {
		at = time.Time{}
	}
	if err := w.fleet.scheduleChores(ctx, at); err != nil {
		return err
	}
	return w.store.EndStuck(ctx)
}
