package postgres_test

import (
	"context"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/testenv"
	"github.com/lapse/lapse/orders"
	"github.com/lapse/lapse/orders/postgres"
)

func TestEachOrderGetsItsVerdict(t *testing.T) {
	f := newFixture(t)
	ids := append(f.overdue(7), "8", "abc")
	f.run("UPDATE orders SET status = 'paid' WHERE id = 2", "UPDATE orders SET due = '2999-01-01Z' WHERE id = 3",
		"UPDATE orders SET due = NULL WHERE id = 4", "UPDATE orders SET due = 'infinity' WHERE id = 5",
		"UPDATE orders SET due = '-infinity' WHERE id = 7")
	f.hold("SELECT FROM orders WHERE id = 6 FOR KEY SHARE") // as a payment's foreign key does
	store := f.open(nil)

	verdicts := f.cancel(store, ids...)
	require.Equal(t, []orders.Standing{
		orders.Cancelled, orders.Settled, orders.Later, orders.Settled, orders.Settled, orders.Busy, orders.Cancelled, orders.Unknown, orders.Unknown,
	}, standings(verdicts))
	require.Equal(t, 2999, verdicts[2].Deadline.UTC().Year())
	require.Equal(t, orders.Settled, f.cancel(store, "1")[0].Standing)
	require.Equal(t, 4, f.number("SELECT available FROM stock WHERE sku = 1"))
}

func TestGraceAndDueBy(t *testing.T) {
	f := newFixture(t)
	ids := f.overdue(2)
	f.run("UPDATE orders SET due = now() - interval '1 hour' WHERE id = 2")
	store, err := postgres.Open(t.Context(), f.db, postgres.Config{Mapping: new(fixtureMapping()), Grace: 30 * time.Minute})
	require.NoError(t, err)

	verdicts, err := store.Cancel(t.Context(), orders.Batch{IDs: ids, DueBy: time.Now().Add(-45 * time.Minute)})
	require.NoError(t, err)
	require.Equal(t, []orders.Standing{orders.Later, orders.Busy}, standings(verdicts))
	require.Equal(t, []orders.Standing{orders.Later, orders.Cancelled}, standings(f.cancel(store, ids...)))
}

func TestReleaseSumsEveryLineAndThenRunsPerOrder(t *testing.T) {
	f := newFixture(t, "CREATE TABLE uses (n integer); INSERT INTO uses VALUES (250)",
		`CREATE TABLE bins (sku text, site character(4), held numeric, PRIMARY KEY (sku, site)); INSERT INTO bins VALUES ('a"\,', 'east', 200), ('a"\,', 'west', 7)`)
	ids := f.overdue(250)
	f.run("INSERT INTO lines VALUES (1, 2, 5), (1, 2, 6), (2, 99, 1), (3, NULL, 1), (4, 3, NULL)")
	store := f.open(func(m *postgres.Mapping) {
		m.Then = []string{"UPDATE uses SET n = n - 1 WHERE $1::bigint > 0", "DELETE FROM lines WHERE order_id = $1"}
		m.Release = append(m.Release, postgres.Release{
			Table: "bins", Key: []string{"sku", "site"}, Column: "held",
			Amounts: `SELECT 'a"\,', 'east', -0.5 FROM orders WHERE id = ANY($1) -- a comment`,
		})
	})

	for len(ids) > 0 {
		var busy []orders.ID
		for _, v := range f.cancel(store, ids...) {
			if require.NoError(t, v.Err); v.Standing == orders.Busy {
				busy = append(busy, v.ID)
			}
		}
		ids = busy
	}
	require.Equal(t, 500, f.number("SELECT available FROM stock WHERE sku = 1"))
	require.Equal(t, 11, f.number("SELECT available FROM stock WHERE sku = 2"))
	require.Equal(t, 0, f.number("SELECT available FROM stock WHERE sku = 3"))
	require.Equal(t, 0, f.number("SELECT n FROM uses"))
	require.Equal(t, 75+7, f.number("SELECT sum(held)::integer FROM bins"))
}

// Rows of different partitions share addresses.
func TestAPartitionedTable(t *testing.T) {
	f := newFixture(t, `ALTER TABLE orders RENAME TO old; CREATE TABLE orders (LIKE old INCLUDING ALL) PARTITION BY LIST (id);
		CREATE TABLE first PARTITION OF orders FOR VALUES IN (1); CREATE TABLE rest PARTITION OF orders DEFAULT`)
	f.overdue(3)
	require.Equal(t, orders.Cancelled, f.cancel(f.open(nil), "2")[0].Standing)
	require.Equal(t, 2, f.number("SELECT sum(id) FROM orders WHERE status = 'cancelled'"))
}

func TestABareOrStaysInsideTheBatch(t *testing.T) {
	f := newFixture(t)
	f.overdue(3)
	f.cancel(f.open(func(m *postgres.Mapping) { m.Unpaid = "o.status = 'new' OR o.status = 'pending' -- either" }), "2")
	require.Equal(t, 2, f.number("SELECT sum(id) FROM orders WHERE status = 'cancelled'"))
}

func TestOneBadOrderFailsAlone(t *testing.T) {
	for name, tc := range map[string]struct {
		sql    string
		change func(*postgres.Mapping)
		reason string
	}{
		"trigger raises": {sql: trigger("TRIGGER t BEFORE UPDATE ON orders", "IF NEW.id = 13 THEN RAISE 'boom'; END IF"), reason: "boom"},
		"trigger vetoes": {sql: trigger("TRIGGER t BEFORE UPDATE ON orders", "IF NEW.id = 13 THEN RETURN NULL; END IF"), reason: "vetoed"},
		"trigger undoes": {
			sql:    trigger("TRIGGER t AFTER UPDATE ON orders", "UPDATE orders SET status = 'pending' WHERE id = 13 AND id = NEW.id AND status <> 'pending'"),
			reason: "still unpaid",
		},
		"deferred constraint": {
			sql:    trigger("CONSTRAINT TRIGGER t AFTER UPDATE ON orders INITIALLY DEFERRED", "IF NEW.id = 13 THEN RAISE 'at commit'; END IF"),
			reason: "at commit",
		},
		"deadline raises": {change: func(m *postgres.Mapping) { m.Deadline = "o.due + interval '1 second' / o.divisor" }, reason: "division by zero"},
		"cancel is idle": {
			change: func(m *postgres.Mapping) { m.Cancel = "status = CASE o.id WHEN 13 THEN 'pending' ELSE 'cancelled' END" },
			reason: "still unpaid",
		},
		"then raises": {change: func(m *postgres.Mapping) { m.Then = []string{"SELECT 1 / divisor FROM orders WHERE id = $1"} }, reason: "division by zero"},
		"key is not unique": {
			sql:    "ALTER TABLE stock DROP CONSTRAINT stock_pkey; INSERT INTO stock VALUES (3, 0); INSERT INTO lines VALUES (13, 3, 1)",
			reason: "matches several rows",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			ids := f.overdue(40)
			f.run("UPDATE orders SET divisor = 0 WHERE id = 13", tc.sql)
			verdicts := f.cancel(f.open(tc.change), ids...)
			require.Equal(t, map[orders.Standing]int{orders.Cancelled: 39, orders.Failed: 1}, tally(verdicts))
			require.Contains(t, orders.Reason(verdicts[12].Err), tc.reason)
			require.Equal(t, 78, f.number("SELECT sum(available) FROM stock"))
			require.Equal(t, 39, f.number("SELECT sum(size) FROM lapse.history"))
		})
	}
}

// The deadline fragment stalls the locking statement after its snapshot is
// taken, while a payment commits in another table.
func TestAPaymentCommittedDuringTheLockIsSeen(t *testing.T) {
	f := newFixture(t, "CREATE FUNCTION stall(t timestamptz) RETURNS timestamptz LANGUAGE plpgsql SET lock_timeout = 0 AS "+
		"$$ BEGIN PERFORM pg_advisory_xact_lock(7); RETURN t; END $$")
	f.overdue(1)
	gate := f.hold("SELECT pg_advisory_xact_lock(7)")
	shop := f.db
	f.db = f.connect("&default_transaction_isolation=serializable")
	store := f.open(func(m *postgres.Mapping) {
		m.Unpaid += " AND NOT EXISTS (SELECT FROM payments p WHERE p.order_id = o.id)"
		m.Deadline = "stall(o.due)"
	})
	f.db = shop

	verdicts := make(chan []orders.Verdict)
	go func() {
		found, err := store.Cancel(t.Context(), orders.Batch{IDs: []orders.ID{"1"}})
		assert.NoError(t, err)
		verdicts <- found
	}()
	testenv.Until(t, "the lock statement stalls", func() bool {
		return f.number("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'") == 1
	})
	f.run("INSERT INTO payments (order_id) VALUES (1)")
	require.NoError(t, gate.Commit(t.Context()))
	require.Equal(t, orders.Settled, (<-verdicts)[0].Standing)
	require.Zero(t, f.number("SELECT sum(available) FROM stock"))
}

func TestRowSecurityIsAnErrorNotAWrongAnswer(t *testing.T) {
	f := newFixture(t, "CREATE ROLE hidden_from; GRANT USAGE ON SCHEMA lapse TO hidden_from; GRANT ALL ON ALL TABLES IN SCHEMA lapse, public TO hidden_from",
		"INSERT INTO payments (order_id) VALUES (1)")
	f.overdue(1)
	owner := f
	f.db = f.connect("&role=hidden_from")
	readsPayments := func(m *postgres.Mapping) {
		m.Unpaid += " AND NOT EXISTS (SELECT FROM payments p WHERE p.order_id = o.id)"
	}
	store := f.open(readsPayments)

	owner.run("ALTER TABLE payments ENABLE ROW LEVEL SECURITY")
	_, err := store.Cancel(t.Context(), orders.Batch{IDs: []orders.ID{"1"}})
	require.ErrorIs(t, err, orders.ErrBrokenMapping)
	require.ErrorContains(t, err, "row-level security")
	_, err = f.tryOpen(readsPayments)
	require.ErrorContains(t, err, "orders.table.unpaid")
}

func TestAStuckCounterHoldsUpOnlyItsOwnOrders(t *testing.T) {
	f := newFixture(t)
	ids := f.overdue(16)
	f.run("UPDATE lines SET sku = 2 WHERE order_id = 5")
	checkout := f.hold("UPDATE stock SET available = available - 1 WHERE sku = 2")
	store := f.open(nil)

	testenv.Until(t, "the other orders are cancelled", func() bool {
		require.Equal(t, orders.Busy, f.cancel(store, ids...)[4].Standing)
		return f.number("SELECT count(*) FROM orders WHERE status = 'cancelled'") == 15
	})
	require.NoError(t, checkout.Commit(t.Context()))
	require.Equal(t, orders.Cancelled, f.cancel(store, "5")[0].Standing)
	require.Equal(t, 31, f.number("SELECT sum(available) FROM stock"))
}

// No lock node takes part here: the database alone must be enough.
func TestRacingStoresGiveBackExactlyOnce(t *testing.T) {
	f := newFixture(t)
	ids := f.overdue(300)
	var stores sync.WaitGroup
	for range 4 {
		store := f.open(nil)
		stores.Go(func() {
			for busy := true; busy; {
				verdicts, err := store.Cancel(t.Context(), orders.Batch{IDs: ids})
				busy = assert.NoError(t, err) && tally(verdicts)[orders.Busy] > 0
			}
		})
	}
	stores.Wait()
	require.Equal(t, 600, f.number("SELECT sum(available) FROM stock"))
	require.Len(t, f.relay(f.open(nil)), 300)
}

func TestPauseStopsCancelling(t *testing.T) {
	f := newFixture(t)
	store, ids := f.open(nil), f.overdue(1)
	require.NoError(t, store.Pause(t.Context()))
	_, err := store.Cancel(t.Context(), orders.Batch{IDs: ids})
	require.ErrorIs(t, err, orders.ErrPaused)
	require.NoError(t, store.Resume(t.Context()))
	require.Equal(t, orders.Cancelled, f.cancel(store, ids...)[0].Standing)
}

// The pool is a user's own, with pgx's statement cache, so plans do get cached.
func TestPlansMadeOnEmptyTablesStayOnIndexes(t *testing.T) {
	f := newFixture(t, "CREATE INDEX ON orders (due) WHERE status = 'pending'", "ANALYZE")
	pool, err := pgxpool.New(t.Context(), f.url+"&pool_max_conns=1")
	require.NoError(t, err)
	defer pool.Close()
	store, err := postgres.Open(t.Context(), pool, postgres.Config{Mapping: new(fixtureMapping())})
	require.NoError(t, err)
	ids := f.overdue(20_000)
	rowsRead := func() int {
		_, err := pool.Exec(context.Background(), "SELECT pg_stat_force_next_flush()")
		require.NoError(t, err)
		return f.number("SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_user_tables")
	}

	before := rowsRead()
	for _, id := range ids[:100] {
		f.cancel(store, id)
		require.Len(t, f.relay(store), 1)
	}
	require.Less(t, rowsRead()-before, 100*30)
}

func TestAFrozenWorkersRowsAreFreed(t *testing.T) {
	f := newFixture(t)
	store, ids := f.open(nil), f.overdue(1)
	f.cancel(store, ids...)
	frozen, thaw := make(chan struct{}), make(chan struct{})
	failed := make(chan error)
	go func() {
		_, err := store.Relay(t.Context(), func(context.Context, []orders.Outcome) error {
			close(frozen)
			<-thaw
			return nil
		})
		failed <- err
	}()
	<-frozen
	testenv.Until(t, "another relay gets the outcome", func() bool { return len(f.relay(store)) == 1 })
	close(thaw)
	require.True(t, postgres.Unavailable(<-failed))
}

// Without a Sync the server never becomes idle, so no timeout of its own applies.
func TestATransactionFrozenInMidMessageIsEnded(t *testing.T) {
	f := newFixture(t)
	store, ids := f.open(nil), f.overdue(2)
	for id, application := range map[string]string{"1": "lapse lapse", "2": "the shop"} {
		conn, err := pgconn.Connect(t.Context(), f.url+"&application_name="+url.PathEscape(application))
		require.NoError(t, err)
		defer conn.Close(t.Context())
		frozen := conn.StartPipeline(t.Context())
		frozen.SendQueryParams("SELECT FROM orders WHERE id = "+id+" FOR UPDATE", nil, nil, nil, nil)
		frozen.SendFlushRequest()
		require.NoError(t, frozen.Flush())
		_, err = frozen.GetResults()
		require.NoError(t, err)
	}
	require.Equal(t, map[orders.Standing]int{orders.Busy: 2}, tally(f.cancel(store, ids...)))

	testenv.Until(t, "Lapse's own transaction is ended", func() bool {
		require.NoError(t, store.EndStuck(t.Context()))
		return f.cancel(store, "1")[0].Standing == orders.Cancelled
	})
	require.NoError(t, store.EndStuck(t.Context()))
	require.Equal(t, orders.Busy, f.cancel(store, "2")[0].Standing)
}
