package myengine

import (
	"context"
	"database/sql"
	"time"

	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/orders"
)

// gate is what holds for all orders just now.
type gate struct {
	now             time.Time
	paused, stopped bool
	// dueAndSwept is the deadline before which the last sweep has accounted for every order.
	dueAndSwept time.Time
}

// readGate also tells the transaction its session. The gate is complete after the next flush.
func readGate(t *tx, into *gate) {
	t.each("Gate", nil, []any{instant{&into.now}, &t.session, &into.paused, &into.stopped, instant{&into.dueAndSwept}}, func() {
		into.dueAndSwept = into.dueAndSwept.Add(-t.mapping.Grace)
	})
}

// record is what Lapse's tables have against an order.
type record struct {
	// It is held for deadlines up to heldUntil, and has been cancelled for those up to cancelledUntil.
	heldUntil, cancelledUntil time.Time
	// approved is valid if the order is listed.
	approved sql.NullBool
}

func (r *record) fields() []any {
	return []any{instant{&r.heldUntil}, instant{&r.cancelledUntil}, &r.approved}
}

// obstacle is what keeps an overdue order from being cancelled, if anything does.
func (g gate) obstacle(r record, deadline time.Time) store.Result {
	switch {
	case !deadline.After(r.heldUntil):
		return store.Held
	case !deadline.After(r.cancelledUntil):
		return store.Revived
	case g.stopped && !r.approved.Bool, deadline.Before(g.dueAndSwept) && !r.approved.Valid:
		return store.Unexpected
	}
	return ""
}

// sighting is some orders as one round trip saw them.
type sighting struct {
	gate
	rows []row
}

type row struct {
	store.Row
	record
	// wall is the deadline as the database spells it.
	wall sql.NullInt64
	// due is true if its deadline and the grace have passed, and locked if the transaction holds it.
	due, locked bool
}

// only reports whether the ID names one row, and spells it as that does.
func (r *row) only() bool { return r.Copies == 1 && (r.Spelling == "" || r.Spelling == r.ID) }

// look fills in a sighting, which is complete after the next flush. If asked, it first
// locks those of the orders that nobody else has.
func (e *engine) look(t *tx, ids []orders.ID, lock bool) *sighting {
	s, param := &sighting{rows: make([]row, len(ids))}, array(ids)
	for i, id := range ids {
		s.rows[i].ID = id
	}
	var place int
	if lock {
		t.lockFree(t.mapping.lock, param, func(i int, _ string) { s.rows[i].locked = true })
	}
	readGate(t, &s.gate)
	var r row
	var spelling sql.NullString
	var reminded sql.NullInt64
	t.each("Inspect", []any{param}, append([]any{&place, &r.wall, instant{&r.Asked}, &spelling, &reminded}, r.fields()...), func() {
		known := &s.rows[place-1]
		if known.Copies++; known.Copies > 1 && !r.wall.Valid {
			return
		}
		r.ID, r.Copies, r.locked = known.ID, known.Copies, known.locked
		r.Deadline, r.Spelling, r.Reminded = e.db.zone.deadline(r.wall), orders.ID(spelling.String), time.Duration(reminded.Int64)*time.Microsecond
		r.due = !r.Deadline.IsZero() && !r.Deadline.Add(e.Grace).After(s.now)
		if *known = r; r.due {
			known.Obstacle = s.obstacle(r.record, r.Deadline)
		}
	})
	return s
}

// snapshot has the rows that pass a test.
func (s *sighting) snapshot(keep func(*row) bool) store.Snapshot {
	found := store.Snapshot{Now: s.now}
	for i := range s.rows {
		if keep(&s.rows[i]) {
			found.Rows = append(found.Rows, s.rows[i].Row)
		}
	}
	return found
}

func (e *engine) Inspect(ctx context.Context, ids []orders.ID) (store.Snapshot, error) {
	var seen *sighting
	if err := e.read(ctx, limitsFor(len(ids)), func(t *tx) error {
		seen = e.look(t, ids, false)
		return nil
	}); err != nil {
		return store.Snapshot{}, err
	}
	return seen.snapshot(func(*row) bool { return true }), nil
}

// OpenOrders leaves no order out, since only the worker knows the deadlines' time zone.
func (e *engine) OpenOrders(ctx context.Context, after orders.ID, limit int, _ time.Duration) (found store.OpenPage, err error) {
	err = e.read(ctx, manyRows, func(t *tx) error {
		r := store.Row{Copies: 1}
		var wall, reminded sql.NullInt64
		var reopened bool
		t.scan("Clock", nil, instant{&found.Now})
		t.each("Page", e.pageArgs(after, limit), []any{&r.ID, &wall, &reopened, &reminded}, func() {
			r.Deadline, r.Reminded = e.db.zone.deadline(wall), time.Duration(reminded.Int64)*time.Microsecond
			if found.Rows, found.Last = append(found.Rows, r), r.ID; reopened {
				found.Reopened = append(found.Reopened, r.ID)
			}
		})
		return nil
	})
	return found, err
}

func (e *engine) ListIDs(ctx context.Context, after orders.ID, limit int, all bool) ([]orders.ID, error) {
	statement := "OpenIDs"
	if all {
		statement = "AllIDs"
	}
	return list(ctx, e, manyRows, statement, whole[orders.ID], e.pageArgs(after, limit)...)
}

func (e *engine) pageArgs(after orders.ID, limit int) []any {
	if after == "" {
		return []any{null, limit}
	}
	return []any{e.current().spellID(after), limit}
}
