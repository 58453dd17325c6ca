package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/orders"
	"github.com/lapse/lapse/orders/postgres"
)

func (f fixture) sweep(store *postgres.Store) (all []orders.Verdict, leftAlone int) {
	for after := orders.ID(""); ; {
		page, err := store.Sweep(f.Context(), after)
		require.NoError(f, err)
		all, leftAlone = append(all, page.Verdicts...), leftAlone+page.LeftAlone
		if after = page.Next; after == "" {
			return all, leftAlone
		}
	}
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
		require.Equal(t, map[orders.Standing]int{orders.Overdue: 12_995, orders.Later: 1, orders.Failed: 1}, tally(verdicts))
		require.Equal(t, 2, leftAlone)
	}
}

func TestSinceIsTheFirstStartAndStaysSo(t *testing.T) {
	f := newFixture(t)
	f.overdue(1)
	store, err := postgres.Open(t.Context(), f.db, postgres.Config{Mapping: new(fixtureMapping())})
	require.NoError(t, err)
	_, err = store.ChangeEpoch(t.Context(), orders.RedisLoss{To: "first"})
	require.NoError(t, err)
	f.run("INSERT INTO orders (id, due) VALUES (2, now())")
	_, err = store.ChangeEpoch(t.Context(), orders.RedisLoss{From: "first", To: "second"})
	require.NoError(t, err)

	verdicts, leftAlone := f.sweep(store)
	require.Len(t, verdicts, 1)
	require.EqualValues(t, "2", verdicts[0].ID)
	require.Equal(t, 1, leftAlone)
}
