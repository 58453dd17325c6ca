package store

import (
	"context"
	"slices"
	"time"

	"github.com/lapse/lapse/orders"
)

// A page is read at once, and worked through in parts, since that takes several copies of it.
const pageLength, partLength = 10_000, largestBatch

// OpenPage is some open orders, in the order of their IDs.
type OpenPage struct {
	Snapshot
	// Distant counts those that are left out of the rows, and Last is the last of all.
	Distant int
	Last    orders.ID
	// Reopened are those, distant or not, that are watched for late money.
	Reopened []orders.ID
}

// page is some of the open orders that have a deadline, in the order of their IDs.
type page struct {
	// verdicts are Overdue, Later or Failed. They go by `unpaid` and `deadline`
	// alone; an inspection may yet find an order paid, or an obstacle.
	verdicts []Verdict
	// reopened are open again after a cancellation that is watched for late money.
	reopened []orders.ID
	// distant counts the orders that have no verdict, since they are far from due.
	distant int
	// next is where the next page starts; it is empty after the last one.
	next orders.ID
}

// parts divides the verdicts. The first part has all else that the page has found.
func (p page) parts() []page {
	first := min(partLength, len(p.verdicts))
	parts := []page{{verdicts: p.verdicts[:first:first], reopened: p.reopened, distant: p.distant}}
	for verdicts := range slices.Chunk(p.verdicts[first:], partLength) {
		parts = append(parts, page{verdicts: verdicts})
	}
	return parts
}

// everyOrder is the reach of a walk that needs a verdict even for the most distant deadline.
const everyOrder time.Duration = 0

// eachPage goes through all open orders, until do fails. Those with a deadline beyond reach may only be counted.
func (s *Store) eachPage(ctx context.Context, reach time.Duration, do func(page) error) error {
	for after, more := orders.ID(""), true; more; more = after != "" {
		p, err := s.page(ctx, after, reach)
		if err != nil {
			return err
		}
		for _, part := range p.parts() {
			if err := do(part); err != nil {
				return err
			}
		}
		after = p.next
	}
	return nil
}

// page reads the open orders that follow the ID after, or the first ones if that is empty.
func (s *Store) page(ctx context.Context, after orders.ID, reach time.Duration) (p page, err error) {
	began := time.Now()
	open, err := s.engine.OpenOrders(ctx, after, pageLength, reach)
	p.verdicts = make([]Verdict, len(open.Rows))
	for i := range open.Rows {
		p.verdicts[i] = s.judge(&open.Rows[i], open.Now)
	}
	if p.reopened, p.distant = open.Reopened, open.Distant; len(open.Rows)+open.Distant == pageLength {
		p.next = open.Last
	}
	if s.ordersFault(err) && !s.is(err, TimedOut) {
		if _, err := s.recheckMapping(ctx, began); err != nil {
			return p, err
		}
		p.verdicts, p.next, err = s.pageCarefully(ctx, after)
		p.reopened, p.distant = IDsOf(p.verdicts), 0 // any of them may be
	}
	p.verdicts = slices.DeleteFunc(p.verdicts, func(v Verdict) bool {
		return v.Result != Failed && (v.Result != Overdue && v.Result != Later || v.ID.Validate() != nil)
	})
	return p, err
}

// pageCarefully reads a page on which the mapping raises an error for some
// row: it lists IDs without the failing fragment, and inspects those. If that is
// `unpaid`, the row may lie far ahead among settled ones. It then walks all the
// way there, or each page on the way would fail in turn.
func (s *Store) pageCarefully(ctx context.Context, after orders.ID) (open []Verdict, next orders.ID, err error) {
	for all := false; ; {
		ids, err := s.engine.ListIDs(ctx, after, pageLength, all)
		if !all && s.ordersFault(err) {
			all = true
			continue
		} else if err != nil {
			return nil, "", err
		}
		verdicts, err := s.Inspect(ctx, ids)
		open = append(open, slices.DeleteFunc(verdicts, func(v Verdict) bool { return v.Result == Settled })...)
		if err != nil || len(ids) < pageLength {
			return open, "", err
		}
		after = ids[pageLength-1]
		if len(open) >= pageLength || slices.ContainsFunc(open, func(v Verdict) bool { return v.Result == Failed }) {
			return open, after, nil
		}
	}
}
