package postgres_test

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/testenv"
	"github.com/lapse/lapse/orders"
	"github.com/lapse/lapse/orders/postgres"
)

func (f fixture) openOn(pool *pgxpool.Pool, mapping postgres.Mapping) *postgres.Store {
	store, err := postgres.Open(f.Context(), pool, postgres.Config{Mapping: &mapping, Since: time.Unix(0, 0)})
	require.NoError(f, err)
	return store
}

func TestPlansAreReusedButNotForLong(t *testing.T) {
	// The planner evaluates an immutable function, so this is the time of planning.
	f := newFixture(t, "CREATE FUNCTION planned() RETURNS timestamptz IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN clock_timestamp(); END'")
	mapping := fixtureMapping()
	mapping.Deadline = "planned()"
	store, ids := f.openOn(f.connect("&pool_max_conns=1"), mapping), f.overdue(1)

	uses := map[time.Time]int{}
	require.Eventually(t, func() bool {
		verdicts, err := store.Inspect(t.Context(), ids)
		if err != nil {
			return false
		}
		uses[verdicts[0].Deadline]++
		return len(uses) > 1 && uses[verdicts[0].Deadline] > 1
	}, testenv.Patience, time.Millisecond)
}

func TestWorkGoesOnAfterTheShopAltersAColumn(t *testing.T) {
	f := newFixture(t)
	pool := f.connect("&pool_max_conns=1")
	store, ids := f.openOn(pool, fixtureMapping()), f.overdue(2)
	f.cancel(store, ids[0])
	_, err := store.Page(t.Context(), "")
	require.NoError(t, err)

	f.run("ALTER TABLE orders ALTER due TYPE timestamptz(3), ADD note text")
	for range 2 {
		page, err := store.Page(t.Context(), "")
		require.NoError(t, err)
		require.Len(t, page, 1)
	}
	require.Equal(t, orders.Cancelled, f.cancel(store, ids[1])[0].Standing)
	require.EqualValues(t, 2, pool.Stat().NewConnsCount(), "the outdated statement went with its connection")
}
