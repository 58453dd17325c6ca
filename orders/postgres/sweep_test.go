package postgres_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/orders"
	"github.com/lapse/lapse/orders/postgres"
)

// sweep returns what a sweep would queue, and how many orders it left alone.
func (f fixture) sweep(store *postgres.Store) (queued []orders.Verdict, leftAlone int) {
	f.Helper()
	_, err := store.Sweep(f.Context(), 30*24*time.Hour, func(page []orders.Verdict) error {
		queued = append(queued, page...)
		return nil
	})
	require.NoError(f, err)
	return queued, f.number("SELECT left_alone FROM lapse.settings")
}

func TestSweepPagesPastOrdersThatRaiseErrors(t *testing.T) {
	f := newFixture(t)
	f.overdue(25_000)
	f.run("UPDATE orders SET status = 'paid' WHERE id BETWEEN 100 AND 12099", "UPDATE orders SET divisor = 0 WHERE id = 20000",
		"UPDATE orders SET due = now() + interval '1 day' WHERE id = 1", "UPDATE orders SET due = NULL WHERE id = 2",
		"UPDATE orders SET due = now() - interval '1 year' WHERE id IN (3, 24999)")

	verdicts, leftAlone := f.sweep(f.open(nil))
	require.Equal(t, map[orders.Standing]int{orders.Overdue: 12_996, orders.Later: 1}, tally(verdicts))
	require.Equal(t, 2, leftAlone)
	for _, change := range []func(*postgres.Mapping){
		func(m *postgres.Mapping) { m.Deadline += " + interval '1s' / o.divisor" },
		func(m *postgres.Mapping) { m.Unpaid += " AND 1 / o.divisor = 1" },
	} {
		verdicts, leftAlone := f.sweep(f.open(change))
		require.Equal(t, map[orders.Standing]int{orders.Overdue: 12_995, orders.Later: 1}, tally(verdicts))
		require.Equal(t, 20_000, f.number("DELETE FROM lapse.failures RETURNING order_id::integer"))
		require.Equal(t, 2, leftAlone)
	}
}

func TestSinceIsADayBeforeTheFirstStartAndStaysSo(t *testing.T) {
	f := newFixture(t)
	store, err := postgres.Open(t.Context(), f.db, postgres.Config{Mapping: new(fixtureMapping())})
	require.NoError(t, err)
	require.NoError(t, store.Join(t.Context(), nil))
	f.run("INSERT INTO orders (id, due) SELECT n, first_start - interval '24 hours' + (n - 2) * interval '1 microsecond' FROM lapse.settings, generate_series(1, 2) n")
	require.NoError(t, store.Join(t.Context(), nil))

	verdicts, leftAlone := f.sweep(store)
	require.Len(t, verdicts, 1)
	require.EqualValues(t, "2", verdicts[0].ID)
	require.Equal(t, 1, leftAlone)
}
