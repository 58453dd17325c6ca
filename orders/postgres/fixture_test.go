package postgres_test

import (
	"context"
	"flag"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/testenv"
	"github.com/lapse/lapse/orders"
	"github.com/lapse/lapse/orders/postgres"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	testenv.Main(m)
}

const fixtureSchema = `
CREATE TABLE orders (id bigint PRIMARY KEY, status text NOT NULL DEFAULT 'pending', due timestamptz, paid_at timestamptz, divisor integer DEFAULT 1);
CREATE TABLE lines (order_id bigint, sku integer, quantity integer);
CREATE INDEX ON lines (order_id);
CREATE TABLE stock (sku integer PRIMARY KEY, available integer NOT NULL);
CREATE TABLE payments (id serial, order_id bigint);
CREATE INDEX ON payments (order_id);
INSERT INTO stock SELECT sku, 0 FROM generate_series(1, 3) sku;`

func fixtureMapping() postgres.Mapping {
	return postgres.Mapping{
		Table: "orders", ID: "id", Unpaid: "o.status = 'pending'", Deadline: "o.due", Cancel: "status = 'cancelled'",
		Release: []postgres.Release{{
			Table: "stock", Key: []string{"sku"}, Column: "available",
			Amounts: "SELECT sku, quantity FROM lines WHERE order_id = ANY($1);",
		}},
	}
}

// fixture is a migrated database with a small shop in it.
type fixture struct {
	*testing.T
	url string
	db  *pgxpool.Pool
}

func newFixture(t *testing.T, sql ...string) fixture {
	t.Parallel()
	f := fixture{T: t, url: testenv.Database(t)}
	f.db = f.connect("")
	_, err := postgres.Migrate(t.Context(), f.db, orders.DefaultNamespace)
	require.NoError(t, err)
	f.run(fixtureSchema)
	f.run(sql...)
	return f
}

func (f fixture) connect(params string) *pgxpool.Pool {
	pool, err := postgres.Connect(f.Context(), f.url+params)
	require.NoError(f, err)
	f.Cleanup(pool.Close)
	return pool
}

func (f fixture) run(sql ...string) {
	f.Helper()
	for _, sql := range sql {
		_, err := f.db.Exec(f.Context(), sql)
		require.NoError(f, err, sql)
	}
}

func (f fixture) number(sql string) (n int) {
	f.Helper()
	require.NoError(f, f.db.QueryRow(f.Context(), sql).Scan(&n))
	return n
}

// hold runs sql in a transaction that stays open.
func (f fixture) hold(sql string) pgx.Tx {
	tx, err := f.db.Begin(f.Context())
	require.NoError(f, err)
	f.Cleanup(func() { _ = tx.Rollback(context.Background()) })
	_, err = tx.Exec(f.Context(), sql)
	require.NoError(f, err)
	return tx
}

// overdue adds orders 1 to n, each holding 2 of SKU 1, and returns their IDs.
func (f fixture) overdue(n int) []orders.ID {
	series := " FROM generate_series(1, " + strconv.Itoa(n) + ") n"
	f.run("INSERT INTO orders (id, due) SELECT n, now() - interval '1 minute'"+series, "INSERT INTO lines SELECT n, 1, 2"+series)
	ids := make([]orders.ID, n)
	for i := range ids {
		ids[i] = orders.ID(strconv.Itoa(i + 1))
	}
	return ids
}

func (f fixture) tryOpen(change func(*postgres.Mapping)) (*postgres.Store, error) {
	mapping := fixtureMapping()
	if change != nil {
		change(&mapping)
	}
	return postgres.Open(f.Context(), f.db, postgres.Config{Mapping: &mapping, Since: time.Now().Add(-time.Hour)})
}

func (f fixture) open(change func(*postgres.Mapping)) *postgres.Store {
	f.Helper()
	store, err := f.tryOpen(change)
	require.NoError(f, err)
	return store
}

func (f fixture) cancel(store *postgres.Store, ids ...orders.ID) []orders.Verdict {
	f.Helper()
	verdicts, err := store.Cancel(f.Context(), orders.Batch{IDs: ids})
	require.NoError(f, err)
	return verdicts
}

// relay announces all that is unsent.
func (f fixture) relay(store *postgres.Store) (sent []orders.Outcome) {
	f.Helper()
	for more := true; more; {
		var err error
		more, err = store.Relay(f.Context(), func(_ context.Context, outcomes []orders.Outcome) error {
			sent = append(sent, outcomes...)
			return nil
		})
		require.NoError(f, err)
	}
	return sent
}

func (f fixture) approveAll(store *postgres.Store) {
	f.Helper()
	pending, err := store.Pending(f.Context())
	require.NoError(f, err)
	_, err = store.ApproveAll(f.Context(), pending.At)
	require.NoError(f, err)
}

func standings(verdicts []orders.Verdict) (all []orders.Standing) {
	for _, v := range verdicts {
		all = append(all, v.Standing)
	}
	return all
}

func tally(verdicts []orders.Verdict) map[orders.Standing]int {
	counts := map[orders.Standing]int{}
	for _, v := range verdicts {
		counts[v.Standing]++
	}
	return counts
}

func trigger(when, body string) string {
	return "CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + body + "; RETURN NEW; END $$; " +
		"CREATE " + when + " FOR EACH ROW EXECUTE FUNCTION fault()"
}
