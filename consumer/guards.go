package consumer

import (
	"time"
)

// How often a worker reads again what its mapping reads, while all is guarded and
// while not. Each cancellation also checks that the triggers are enabled.
const guardsEvery, guardsEveryWhileStopped = 5 * time.Second, time.Second

// watchGuards stops cancelling while a payment could slip past it, until the worker stops.
func (w *Worker) watchGuards() {
	for next := guardsEvery; ; {
		select {
		case <-w.unguarded:
		case <-time.After(next):
		case <-w.stopping.Done():
			return
		}
		unguarded, err := w.store.CheckGuards(w.stopping)
		if err != nil {
			w.complain(w.stopping, "check the guards", err)
			continue
		}
		if next = guardsEvery; unguarded != "" && w.cfg.Confirm == nil {
			next, err = guardsEveryWhileStopped, refuseUnguarded(unguarded)
		}
		w.health.set(&w.health.guards, err)
		w.complain(w.stopping, "cancel orders safely", err)
	}
}
