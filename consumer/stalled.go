package consumer

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lapse/lapse/orders"
)

const (
	// A worker follows this many postponed orders, and reports the first few.
	stallsFollowed, stallsReported = 1000, 3
	// stallMemory is how long it remembers one that has not come back to it.
	stallMemory = 10 * time.Second
)

// Stall is an order that a worker keeps having to put off, and since when.
type Stall struct {
	OrderID orders.ID `json:"order_id"`
	Since   time.Time `json:"since"`
}

// stalls follows the orders that a worker has put off without a verdict. The queue
// has them under the time of their next try, so there they never look late.
type stalls struct {
	mu   sync.Mutex
	seen map[orders.ID]delays
}

// delays says when an order was put off.
type delays struct{ first, last time.Time }

func (s *stalls) note(ids []orders.ID, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen == nil {
		s.seen = map[orders.ID]delays{}
	}
	for _, id := range ids {
		if d, known := s.seen[id]; known {
			s.seen[id] = delays{first: d.first, last: now}
		} else if len(s.seen) < stallsFollowed {
			s.seen[id] = delays{first: now, last: now}
		}
	}
}

// longest lists those that have been put off over the longest time.
func (s *stalls) longest(now time.Time) (longest []Stall) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.seen, func(_ orders.ID, d delays) bool { return now.Sub(d.last) > stallMemory })
	span := func(id orders.ID) time.Duration { return s.seen[id].last.Sub(s.seen[id].first) }
	ids := slices.SortedFunc(maps.Keys(s.seen), func(a, b orders.ID) int { return int(span(b) - span(a)) })
	for _, id := range ids[:min(len(ids), stallsReported)] {
		longest = append(longest, Stall{id, s.seen[id].first.UTC()})
	}
	return longest
}
