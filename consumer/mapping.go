package consumer

import (
	"errors"
	"time"

	"github.com/lapse/lapse/orders"
)

// How often a worker checks its mapping against the database, while it is sound and
// while it is not. Each cancellation also checks that the guards' triggers are enabled.
const checkEvery, checkEveryWhileStopped = 5 * time.Second, time.Second

// watchMapping stops cancelling while the mapping no longer fits the shop's tables,
// or a payment could slip past it. It runs until the worker stops.
func (w *Worker) watchMapping() {
	for next := checkEvery; ; {
		select {
		case <-w.doubted:
		case <-time.After(next):
		case <-w.stopping.Done():
			return
		}
		unguarded, err := w.store.CheckMapping(w.stopping)
		if err != nil && !errors.Is(err, orders.ErrBrokenMapping) {
			w.complain(w.stopping, "check the mapping", err)
			continue
		}
		if unguarded != "" && w.cfg.Confirm == nil {
			err = refuseUnguarded(unguarded)
		}
		if next = checkEvery; err != nil {
			next = checkEveryWhileStopped
		}
		if err == nil && w.health.get(&w.health.schema) != nil { // the sweep may be backing off
			w.complain(w.stopping, "ask for a sweep", w.fleet.SweepNow(w.stopping))
		}
		w.health.set(&w.health.schema, err)
		w.complain(w.stopping, "use the mapping", err)
	}
}

// doubtMapping has the mapping checked at once, if an error is about it.
func (w *Worker) doubtMapping(err error) {
	if errors.Is(err, orders.ErrUnguarded) || errors.Is(err, orders.ErrBrokenMapping) {
		w.doubted.raise()
	}
}
