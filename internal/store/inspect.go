package store

import (
	"cmp"
	"context"
	"time"

	"github.com/lapse/lapse/orders"
)

// Snapshot is some orders as one statement saw them.
type Snapshot struct {
	// Now is the database's clock.
	Now  time.Time
	Rows []Row
}

// Row is what the mapping says of an order.
type Row struct {
	ID orders.ID
	// Copies is how many rows have the ID. It is 0 if there is no such order.
	Copies int
	// Deadline is zero unless the order is unpaid and has one. One before 1970 is given as 1970.
	Deadline time.Time
	// Asked is the deadline with which the confirm hook may have cancelled the order, or zero.
	Asked time.Time
	// Reminded is the shortest lead for which this deadline has had a reminder, or 0.
	Reminded time.Duration
	// Spelling is the row's own spelling of the ID, where that may differ.
	Spelling orders.ID
	// Obstacle is what keeps an overdue order from being cancelled, if anything does.
	Obstacle Result
}

// Inspect says where each order stands, and changes and locks nothing. The
// verdicts are in the order of ids.
func (s *Store) Inspect(ctx context.Context, ids []orders.ID) ([]Verdict, error) {
	return s.isolate(ctx, ids, search{step: StepInspect, try: func(p Part) error {
		found, err := s.engine.Inspect(ctx, p.IDs())
		if err != nil {
			return err
		}
		for i := range found.Rows {
			*p[i] = s.judge(&found.Rows[i], found.Now)
		}
		return nil
	}})
}

func (s *Store) judge(row *Row, now time.Time) Verdict {
	v := Verdict{ID: row.ID, Result: Overdue, Deadline: row.Deadline, Obstacle: row.Obstacle}
	switch {
	case row.Copies == 0:
		v.Result = Unknown
	case !row.Asked.IsZero():
		v.Deadline = row.Asked
	case row.Deadline.IsZero() || row.Deadline.Year() >= 9999: // A year that JSON cannot spell is as good as never.
		v.Result, v.Deadline = Settled, time.Time{}
	case row.Deadline.Add(s.cfg.Grace).After(now):
		v.Result = Later
		v.LookAt, v.Reminder = s.nextLook(row.Deadline, row.Reminded, now)
	}
	if row.Spelling != "" && row.Spelling != row.ID {
		v.Spelling, v.Obstacle = row.Spelling, Misspelt
	}
	if row.Copies > 1 && v.Result == Overdue {
		v.Result, v.Err = Failed, ErrSharedID
	}
	return v
}

// Resolve returns a verdict for each ID, under the spelling of the order's own row. An
// ID that its column could not hold is Unknown, with the [InvalidError] as its Err.
func (s *Store) Resolve(ctx context.Context, ids []orders.ID) ([]Verdict, error) {
	canonical, invalid := make([]orders.ID, len(ids)), make([]error, len(ids))
	for i, id := range ids {
		if canonical[i], invalid[i] = s.Canonical(ctx, id); invalid[i] != nil && !IsInvalid(invalid[i]) {
			return nil, invalid[i]
		}
	}
	verdicts, err := s.Inspect(ctx, canonical)
	for i := range verdicts {
		if v := &verdicts[i]; invalid[i] != nil {
			*v = Verdict{ID: ids[i], Result: Unknown, Err: invalid[i]}
		} else {
			v.ID = cmp.Or(v.Spelling, v.ID)
		}
	}
	return verdicts, err
}
