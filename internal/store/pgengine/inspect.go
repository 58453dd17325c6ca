package pgengine

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/orders"
)

func (e *engine) Inspect(ctx context.Context, ids []orders.ID) (found store.Snapshot, err error) {
	err = e.transact(ctx, limitsFor(len(ids)), func(t *tx) error {
		inspect(t, ids, &found)
		return nil
	})
	return found, err
}

// inspect fills in a snapshot, which is complete after the next flush.
func inspect(t *tx, ids []orders.ID, into *store.Snapshot) {
	into.Rows = make([]store.Row, len(ids))
	for i, id := range ids {
		into.Rows[i].ID = id
	}
	var place int
	var row store.Row
	var spelling, obstacle zeronull.Text
	t.each("Inspect", []any{array(ids)}, []any{&place, deadline{&row.Deadline}, deadline{&row.Asked}, &spelling, &row.Copies, &into.Now, span{&row.Reminded}, &obstacle}, func() {
		row.ID, row.Spelling, row.Obstacle = ids[place-1], orders.ID(spelling), store.Result(obstacle)
		into.Rows[place-1] = row
	})
}

func (e *engine) OpenOrders(ctx context.Context, after orders.ID, limit int, within time.Duration) (found store.OpenPage, err error) {
	var ids []string
	var deadlines []pgtype.Timestamptz
	var reminded []pgtype.Interval
	err = e.transact(ctx, pageLimits(after), func(t *tx) error {
		t.scan("Clock", nil, &found.Now)
		t.scan("Page", []any{zeronull.Text(after), limit, pgtype.Interval{Microseconds: within.Microseconds(), Valid: within > 0}},
			(*zeronull.Text)(&found.Last), &found.Distant, &ids, &deadlines, &reminded, &found.Reopened)
		return nil
	})
	if err != nil {
		return store.OpenPage{}, err
	}
	found.Rows = make([]store.Row, len(ids))
	for i, id := range ids {
		row := &found.Rows[i]
		*row = store.Row{ID: orders.ID(id), Copies: 1}
		err = errors.Join(err, deadline{&row.Deadline}.ScanTimestamptz(deadlines[i]), span{&row.Reminded}.ScanInterval(reminded[i]))
	}
	return found, err
}

func (e *engine) ListIDs(ctx context.Context, after orders.ID, limit int, all bool) ([]orders.ID, error) {
	statement := "OpenIDs"
	if all {
		statement = "AllIDs"
	}
	return list(ctx, e, pageLimits(after), statement, pgx.RowTo[orders.ID], zeronull.Text(after), limit)
}

// pageLimits leaves the first page to the planner. A second shows that many
// orders are open, whatever the statistics say, and sorting all that are left
// for each page would make the sweep quadratic.
func pageLimits(after orders.ID) limits {
	l := manyRows
	l.unsorted = after != ""
	return l
}

// deadline scans a timestamptz as [store.Row.Deadline] wants it.
type deadline struct{ into *time.Time }

func (d deadline) ScanTimestamptz(t pgtype.Timestamptz) error {
	switch *d.into = t.Time; {
	case !t.Valid || t.InfinityModifier == pgtype.Infinity:
		*d.into = time.Time{}
	case t.Time.Unix() < 0:
		*d.into = time.Unix(0, 0)
	}
	return nil
}

// span scans an interval without days or months, and NULL as 0.
type span struct{ into *time.Duration }

func (s span) ScanInterval(i pgtype.Interval) error {
	*s.into = time.Duration(i.Microseconds) * time.Microsecond
	return nil
}

// instant scans a timestamptz as UTC, and NULL as the zero time.
type instant struct{ into *time.Time }

func (i instant) ScanTimestamptz(t pgtype.Timestamptz) error {
	*i.into = t.Time.UTC()
	return nil
}
