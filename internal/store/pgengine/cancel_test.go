package pgengine_test

import (
	"context"
	"net/url"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/dev/testenv"
	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/internal/store/pgengine"
	"github.com/lapse/lapse/internal/store/storetest"
	"github.com/lapse/lapse/orders"
)

func TestInfiniteDeadlines(t *testing.T) {
	f := newFixture(t)
	ids := f.Overdue(2)
	f.Exec("UPDATE orders SET due = CASE id WHEN 1 THEN 'infinity'::timestamptz ELSE '-infinity' END")
	require.Equal(t, []store.Result{store.Settled, store.Cancelled}, storetest.Results(f.Cancel(f.Open(nil), ids...)))
}

func TestReleaseSumsEveryLineAndThenRunsPerOrder(t *testing.T) {
	f := newFixture(t, "CREATE TABLE uses (n integer); INSERT INTO uses VALUES (250)",
		`CREATE TABLE bins (sku text, site character(4), held numeric, PRIMARY KEY (sku, site)); INSERT INTO bins VALUES ('a"\,', 'east', 200), ('a"\,', 'west', 7)`)
	ids := f.Overdue(250)
	f.Exec("INSERT INTO items VALUES (1, 2, 5), (1, 2, 6), (2, 99, 1), (3, NULL, 1), (4, 3, NULL)")
	s := f.Open(func(m *store.Mapping) {
		m.Then = []string{"UPDATE uses SET n = n - 1 WHERE $1::bigint > 0", "DELETE FROM items WHERE order_id = $1"}
		m.Release = append(m.Release, store.Release{
			Table: "bins", Key: []string{"sku", "site"}, Column: "held",
			Amounts: `SELECT 'a"\,', 'east', -0.5 FROM orders WHERE id = ANY($1) -- a comment`,
		})
	})

	for len(ids) > 0 {
		var busy []orders.ID
		for _, v := range f.Cancel(s, ids...) {
			if require.NoError(t, v.Err); v.Result == store.Busy {
				busy = append(busy, v.ID)
			}
		}
		ids = busy
	}
	require.Equal(t, 500, f.Number("SELECT available FROM stock WHERE sku = 1"))
	require.Equal(t, 11, f.Number("SELECT available FROM stock WHERE sku = 2"))
	require.Equal(t, 0, f.Number("SELECT available FROM stock WHERE sku = 3"))
	require.Equal(t, 0, f.Number("SELECT n FROM uses"))
	require.Equal(t, 75+7, f.Number("SELECT sum(held)::integer FROM bins"))
}

// Rows of different partitions share addresses.
func TestAPartitionedTable(t *testing.T) {
	f := newFixture(t, `ALTER TABLE orders RENAME TO old; CREATE TABLE orders (LIKE old INCLUDING ALL) PARTITION BY LIST (id);
		CREATE TABLE first PARTITION OF orders FOR VALUES IN (1); CREATE TABLE rest PARTITION OF orders DEFAULT`)
	f.Overdue(3)
	require.Equal(t, store.Cancelled, f.Cancel(f.Open(nil), "2")[0].Result)
	require.Equal(t, 2, f.Number("SELECT sum(id) FROM orders WHERE status = 'cancelled'"))
}

func TestOneBadOrderFailsAlone(t *testing.T) {
	for name, tc := range map[string]struct {
		sql    string
		change func(*store.Mapping)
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
		"deadline raises": {change: func(m *store.Mapping) { m.Deadline = "o.due + interval '1 second' / o.divisor" }, reason: "division by zero"},
		"cancel is idle": {
			change: func(m *store.Mapping) { m.Cancel = "status = CASE o.id WHEN 13 THEN 'pending' ELSE 'cancelled' END" },
			reason: "still unpaid",
		},
		"then raises": {change: func(m *store.Mapping) { m.Then = []string{"SELECT 1 / divisor FROM orders WHERE id = $1"} }, reason: "division by zero"},
		"key is not unique": {
			sql:    "ALTER TABLE stock DROP CONSTRAINT stock_pkey; INSERT INTO stock VALUES (3, 0); INSERT INTO items VALUES (13, 3, 1)",
			reason: "matches several rows",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			ids := f.Overdue(40)
			f.Exec("UPDATE orders SET divisor = 0 WHERE id = 13", tc.sql)
			verdicts := f.Cancel(f.Open(tc.change), ids...)
			require.Equal(t, map[store.Result]int{store.Cancelled: 39, store.Failed: 1}, storetest.Tally(verdicts))
			require.Contains(t, store.Reason(verdicts[12].Err), tc.reason)
			require.Equal(t, 78, f.Number("SELECT sum(available) FROM stock"))
			require.Equal(t, 39, f.Number("SELECT sum(size) FROM lapse.history"))
		})
	}
}

// The deadline fragment stalls the locking statement after its snapshot is
// taken, while a payment commits in another table.
func TestAPaymentCommittedDuringTheLockIsSeen(t *testing.T) {
	f := newFixture(t, "CREATE FUNCTION stall(t timestamptz) RETURNS timestamptz LANGUAGE plpgsql SET lock_timeout = 0 AS "+
		"$$ BEGIN PERFORM pg_advisory_xact_lock(7); RETURN t; END $$")
	f.Overdue(1)
	gate := f.Hold("SELECT pg_advisory_xact_lock(7)")
	f.Database = pgengine.New(f.connect("&default_transaction_isolation=serializable"))
	s := f.Open(func(m *store.Mapping) {
		m.Unpaid += " AND NOT EXISTS (SELECT FROM payments p WHERE p.order_id = o.id)"
		m.Deadline = "stall(o.due)"
	})

	verdicts := make(chan []store.Verdict)
	go func() {
		found, err := s.Cancel(t.Context(), store.Batch{IDs: []orders.ID{"1"}})
		assert.NoError(t, err)
		verdicts <- found
	}()
	testenv.Until(t, "the lock statement stalls", func() bool {
		return f.Number("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'") == 1
	})
	f.Exec("INSERT INTO payments (order_id) VALUES (1)")
	require.NoError(t, gate.Commit())
	require.Equal(t, store.Settled, (<-verdicts)[0].Result)
	require.Zero(t, f.Number("SELECT sum(available) FROM stock"))
}

func TestRowSecurityIsAnErrorNotAWrongAnswer(t *testing.T) {
	f := newFixture(t, "CREATE ROLE hidden_from; GRANT USAGE ON SCHEMA lapse TO hidden_from; GRANT ALL ON ALL TABLES IN SCHEMA lapse, public TO hidden_from",
		"INSERT INTO payments (order_id) VALUES (1)")
	f.Overdue(1)
	f.Database = pgengine.New(f.connect("&role=hidden_from"))
	readsPayments := func(m *store.Mapping) {
		m.Unpaid += " AND NOT EXISTS (SELECT FROM payments p WHERE p.order_id = o.id)"
	}
	s := f.Open(readsPayments)

	f.Exec("ALTER TABLE payments ENABLE ROW LEVEL SECURITY")
	_, err := s.Cancel(t.Context(), store.Batch{IDs: []orders.ID{"1"}})
	require.ErrorIs(t, err, store.ErrBrokenMapping)
	require.ErrorContains(t, err, "row-level security")
	_, err = f.TryOpen(readsPayments)
	require.ErrorContains(t, err, "orders.table.unpaid")
}

// The pool is a user's own, with pgx's statement cache, so plans do get cached.
func TestPlansMadeOnEmptyTablesStayOnIndexes(t *testing.T) {
	f := newFixture(t, "CREATE INDEX ON orders (due) WHERE status = 'pending'", "ANALYZE")
	pool, err := pgxpool.New(t.Context(), f.url+"&pool_max_conns=1")
	require.NoError(t, err)
	defer pool.Close()
	s, err := store.Open(t.Context(), pgengine.New(pool), store.Config{Mapping: new(f.Mapping())})
	require.NoError(t, err)
	ids := f.Overdue(20_000)
	rowsRead := func() int {
		const report = "SELECT pg_stat_force_next_flush()"
		f.Exec(report) // or the reads of the fixture's inserts may be counted later
		_, err := pool.Exec(t.Context(), report)
		require.NoError(t, err)
		return f.Number("SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_user_tables")
	}

	before := rowsRead()
	for _, id := range ids[:100] {
		f.Cancel(s, id)
		require.Len(t, f.Relay(s), 1)
	}
	require.Less(t, rowsRead()-before, 100*30)
}

func TestAFrozenWorkersRowsAreFreed(t *testing.T) {
	f := newFixture(t)
	s, ids := f.Open(nil), f.Overdue(1)
	f.Cancel(s, ids...)
	frozen, thaw := make(chan struct{}), make(chan struct{})
	failed := make(chan error)
	go func() {
		_, err := s.Relay(t.Context(), func(context.Context, []orders.Outcome) error {
			close(frozen)
			<-thaw
			return nil
		})
		failed <- err
	}()
	<-frozen
	testenv.Until(t, "another relay gets the outcome", func() bool { return len(f.Relay(s)) == 1 })
	close(thaw)
	require.Equal(t, store.Unavailable, f.Database.Classify(<-failed))
}

// Without a Sync the server never becomes idle, so no timeout of its own applies.
func TestATransactionFrozenInMidMessageIsEnded(t *testing.T) {
	f := newFixture(t)
	s, ids := f.Open(nil), f.Overdue(2)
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
	require.Equal(t, map[store.Result]int{store.Busy: 2}, storetest.Tally(f.Cancel(s, ids...)))

	testenv.Until(t, "Lapse's own transaction is ended", func() bool {
		require.NoError(t, s.EndFrozen(t.Context()))
		return f.Cancel(s, "1")[0].Result == store.Cancelled
	})
	require.NoError(t, s.EndFrozen(t.Context()))
	require.Equal(t, store.Busy, f.Cancel(s, "2")[0].Result)
}

func TestADeadlineBefore1970HasPassed(t *testing.T) {
	f := newFixture(t, "INSERT INTO orders (id, due) VALUES (1, '1960-01-01')")
	require.Equal(t, store.Cancelled, f.Cancel(f.Open(nil), "1")[0].Result)
}
