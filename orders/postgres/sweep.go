package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lapse/lapse/orders"
)

const pageLength = 10_000

// Sweep returns the unpaid orders that follow the ID after, or the first ones if
// that is empty, without those whose deadline is before [Config.Since].
func (s *Store) Sweep(ctx context.Context, after orders.ID) (orders.Page, error) {
	now, since, err := s.since(ctx)
	if err != nil {
		return orders.Page{}, err
	}

	verdicts := make([]orders.Verdict, 0, pageLength)
	err = s.transact(ctx, pageLimits(after), func(t *tx) error {
		var v orders.Verdict
		var deadline pgtype.Timestamptz
		t.each("Page", []any{cursor(after), pageLength}, []any{(*string)(&v.ID), &deadline}, func() {
			v.Standing, v.Deadline = s.standing(deadline, now)
			verdicts = append(verdicts, v)
		})
		return nil
	})
	var next orders.ID
	if len(verdicts) == pageLength {
		next = verdicts[pageLength-1].ID
	}
	if ordersFault(err) && !timedOut(err) {
		verdicts, next, err = s.sweepCarefully(ctx, after)
	}
	if err != nil {
		return orders.Page{}, err
	}

	page := orders.Page{Next: next}
	page.Verdicts = slices.DeleteFunc(verdicts, func(v orders.Verdict) bool {
		switch v.Standing {
		case orders.Failed:
			return false
		case orders.Overdue, orders.Later:
			old := beforeSince(v, since)
			if old && v.Standing == orders.Overdue {
				page.LeftAlone++
			}
			return old || v.ID.Validate() != nil
		}
		return true
	})
	return page, nil
}

// since reads the database's clock, and the deadline before which the sweep leaves orders alone.
func (s *Store) since(ctx context.Context) (now, since time.Time, err error) {
	err = s.get(ctx, ownRows, "Since", nil, &now, &since)
	if !s.cfg.Since.IsZero() || s.isLedger() {
		since = s.cfg.Since
	}
	return now, since, err
}

// sweepCarefully reads a page on which the mapping raises an error for some
// row: it lists IDs without the failing fragment, and inspects those. If that is
// `unpaid`, the row may lie far ahead among settled ones. It then walks all the
// way there, or each page on the way would fail in turn.
func (s *Store) sweepCarefully(ctx context.Context, after orders.ID) (open []orders.Verdict, next orders.ID, err error) {
	for statement := "OpenIDs"; ; {
		ids, err := list(ctx, s, pageLimits(after), statement, pgx.RowTo[orders.ID], cursor(after), pageLength)
		if statement == "OpenIDs" && ordersFault(err) {
			statement = "AllIDs"
			continue
		} else if err != nil {
			return nil, "", err
		}
		verdicts, err := s.Inspect(ctx, ids)
		open = append(open, slices.DeleteFunc(verdicts, func(v orders.Verdict) bool { return v.Standing == orders.Settled })...)
		if err != nil || len(ids) < pageLength {
			return open, "", err
		}
		after = ids[pageLength-1]
		if len(open) >= pageLength || slices.ContainsFunc(open, func(v orders.Verdict) bool { return v.Standing == orders.Failed }) {
			return open, after, nil
		}
	}
}

// pageLimits leaves the first page to the planner. A second shows that many
// orders are open, whatever the statistics say, and sorting all that are left
// for each page would make the sweep quadratic.
func pageLimits(after orders.ID) limits {
	l := manyRows
	l.unsorted = after != ""
	return l
}

func beforeSince(v orders.Verdict, since time.Time) bool {
	return !v.Deadline.IsZero() && v.Deadline.Before(since)
}

func cursor(after orders.ID) pgtype.Text {
	return pgtype.Text{String: string(after), Valid: after != ""}
}

// Swept records the end of a sweep, and how many orders it left alone.
func (s *Store) Swept(ctx context.Context, leftAlone int) error {
	_, err := s.exec(ctx, ownRows, "Swept", leftAlone)
	return err
}
