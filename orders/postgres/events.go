package postgres

import (
	"context"
	"errors"

	"github.com/lapse/lapse/orders"
)

// Admit returns the event with its ID in canonical form, or why this store
// cannot act on it.
func (s *Store) Admit(e orders.Event) (_ orders.Event, err error) {
	if err := e.Validate(); err != nil {
		return e, err
	}
	if s.isLedger() && e.Type == orders.TypeDeadlineChanged && e.Deadline.IsZero() && e.Timeout == 0 {
		return e, errors.New("deadline is missing")
	}
	e.OrderID, err = s.Canonical(e.OrderID)
	return e, err
}

// Record takes in admitted events, and returns a record for each. In ledger mode
// they change the ledger. In table mode they only say when to look, and a payment
// is checked for being late. Recording an event again changes nothing.
func (s *Store) Record(ctx context.Context, arrivals []orders.Arrival) ([]orders.Record, error) {
	if s.isLedger() {
		return s.recordInLedger(ctx, arrivals)
	}
	records := make([]orders.Record, len(arrivals))
	var paid []orders.ID
	for i, a := range arrivals {
		switch due := a.Due(); {
		case a.Type == orders.TypePaid:
			paid = append(paid, a.OrderID)
		case due.IsZero():
			records[i].LookAt = a.Read
		default:
			records[i].LookAt = due.Add(s.cfg.Grace)
		}
	}
	return records, s.spotLate(ctx, paid)
}
