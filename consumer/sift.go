package consumer

import (
	"context"
	"sync"

	"github.com/lapse/lapse/orders"
)

// In most shops, most orders are paid by the time that they come due. Reading an
// order costs about a third as much as locking it and then reading it, so while
// more than that share of looks is needless, a batch is read before it is locked.
const (
	siftAbove = 1.0 / 3
	// siftMemory is about how many of the latest looks count towards the share.
	siftMemory = 100
)

// sieve follows the share of looks that found nothing to cancel.
type sieve struct {
	mu       sync.Mutex
	needless float64
}

func (s *sieve) learn(verdicts []orders.Verdict) {
	var needless float64
	for i := range verdicts {
		if standing := verdicts[i].Standing; standing == orders.Settled || standing == orders.Later || standing == orders.Unknown {
			needless++
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.needless = (s.needless*siftMemory + needless) / float64(siftMemory+len(verdicts))
}

func (s *sieve) pays() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.needless > siftAbove
}

// sift returns the orders that are overdue, with their deadlines, and fills in
// the verdicts of the others. Nothing that it finds is enough to cancel on.
func (w *Worker) sift(ctx context.Context, verdicts []*orders.Verdict) (overdue []*orders.Verdict, err error) {
	found, err := w.store.Inspect(ctx, idsOf(verdicts))
	if err != nil {
		return nil, err
	}
	for i, v := range found {
		if v.Standing == orders.Overdue && v.Obstacle != "" {
			v.Standing = v.Obstacle
		} else if v.Standing == orders.Overdue {
			v.Standing, overdue = "", append(overdue, verdicts[i])
		}
		*verdicts[i] = v
	}
	return overdue, nil
}
