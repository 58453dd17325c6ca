package store

import (
	"context"
	"time"
)

// Step is what a trial does to each order.
type Step string

// The steps, each named for the call whose failure it explains.
const (
	StepInspect   Step = "inspect"
	StepLateMoney Step = "late money"
	StepCancel    Step = "cancel"
)

// budget is how long a trial goes on. Orders that are being cancelled are locked meanwhile.
func (step Step) budget() time.Duration {
	if step == StepCancel {
		return 200 * time.Millisecond
	}
	return 5 * time.Second
}

// trials runs one trial, and then more on the orders that are left, until it has taken that long.
func (s *Store) trials(ctx context.Context, p Part, step Step, long time.Duration) (reached int) {
	for began := time.Now(); ; {
		more := s.trial(ctx, p[reached:], step)
		if reached += more; more == 0 || reached == len(p) || time.Since(began) >= long {
			return reached
		}
	}
}

// trial marks the orders for which a step is Failed or Busy, and returns how many it
// reached in its time. It only spares work: an order that passes is still to be tried,
// and so are all if the trial itself fails.
func (s *Store) trial(ctx context.Context, p Part, step Step) (reached int) {
	faults, err := s.engine.Try(ctx, step, p.IDs(), step.budget())
	if err != nil {
		return 0
	}
	for i, fault := range faults {
		if s.is(fault, LockedOut) {
			p[i].Result = Busy
		} else if s.ordersFault(fault) {
			p[i].Result, p[i].Err = Failed, s.inOwnWords(fault)
		}
	}
	return len(faults)
}
