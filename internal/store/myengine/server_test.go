package myengine_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/dev/testenv"
	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/internal/store/myengine"
	"github.com/lapse/lapse/internal/store/storetest"
	"github.com/lapse/lapse/orders"
)

func TestTheServersSettingsAreCheckedOrOverridden(t *testing.T) {
	t.Parallel()
	f := fixtureIn(t, testenv.OwnMySQL(t, "log-bin", "innodb-rollback-on-timeout", "sql-mode=NO_BACKSLASH_ESCAPES,ANSI_QUOTES"), "ALTER TABLE orders MODIFY status enum('pending', 'cancelled') DEFAULT 'pending'")
	ctx, ids := t.Context(), f.Overdue(2)
	require.ErrorContains(t, f.Cancel(f.Open(func(m *store.Mapping) { m.Cancel = "status = 'canceled'" }), ids[0])[0].Err, "Data truncated for column 'status'")
	s := f.Open(nil)
	require.NoError(t, s.NoteFailures(ctx, []store.Failure{{OrderID: "1", Reason: `a\'b`}}, nil))
	failure, err := s.Failure(ctx, "1")
	require.NoError(t, err)
	require.Equal(t, `a\'b`, failure.Reason)

	payment := f.Hold("UPDATE orders SET divisor = 2 WHERE id = 1")
	require.Equal(t, []store.Result{store.Busy, store.Cancelled}, storetest.Results(f.Cancel(s, ids...)))
	require.NoError(t, payment.Rollback())
	require.Len(t, f.Relay(s), 1)

	_, err = connect(t, f.shop.URL, "Europe/Berlin").Now(ctx)
	require.ErrorContains(t, err, "does not know the time zone Europe/Berlin")

	f.Exec("SET GLOBAL read_only = true")
	_, err = s.Cancel(ctx, store.Batch{IDs: ids})
	require.Equal(t, store.Unavailable, f.Database.Classify(err), "although the user may write: %v", err)
	require.ErrorContains(t, s.SetPaused(ctx, true), "read-only")
	_, err = s.SharedState(ctx)
	require.ErrorContains(t, err, "read-only")
	verdicts, err := f.Open(nil).Inspect(ctx, ids)
	require.NoError(t, err, "a dry run may use a replica")
	require.Equal(t, store.Overdue, verdicts[0].Result)
	f.Exec("SET GLOBAL read_only = false")
	require.Equal(t, store.Cancelled, f.Cancel(s, ids[0])[0].Result)

	f.Exec("SET GLOBAL binlog_format = 'STATEMENT'")
	_, err = connect(t, f.shop.URL, "UTC").Now(ctx)
	require.ErrorContains(t, err, "binlog_format=STATEMENT")
	require.Equal(t, store.OtherError, f.Database.Classify(err))
}

func TestThePrintedMigrationIsAllThatAWorkerNeeds(t *testing.T) {
	f := newFixture(t)
	const ns = orders.Namespace("shop-1.eu")
	account := f.shop.Name + "@127.0.0.1"
	f.Exec("CREATE USER "+account+" IDENTIFIED BY 'secret'", "GRANT SELECT, UPDATE ON orders TO "+account, "GRANT SELECT, UPDATE ON stock TO "+account, "GRANT SELECT ON items TO "+account)
	db := connect(t, strings.Replace(f.shop.URL, "admin:"+f.shop.Server.Password, f.shop.Name+":secret", 1), testenv.Zone)
	require.ErrorIs(t, db.CheckSchema(t.Context(), ns), store.ErrSchema)
	_, err := db.Migrate(t.Context(), ns)
	require.ErrorContains(t, err, "`lapse migrate --sql` prints")

	script, err := myengine.MigrationSQL(ns, account)
	require.NoError(t, err)
	f.shop.Source(t, script+script)
	_, faults := db.CheckServer(t.Context(), ns)
	require.Empty(t, faults)
	s, err := store.Open(t.Context(), db, store.Config{Namespace: ns, Mapping: new(f.Mapping())})
	require.NoError(t, err)
	require.Equal(t, store.Cancelled, f.Cancel(s, f.Overdue(1)...)[0].Result)
	require.Len(t, f.Relay(s), 1)

	f.Exec(members, "GRANT INSERT ON refunds TO "+account)
	mapping := f.Mapping()
	mapping.Then = []string{"INSERT INTO refunds (member) VALUES ($1)"}
	if _, err = store.Open(t.Context(), db, store.Config{Namespace: ns, Mapping: &mapping}); f.shop.Server.MariaDB {
		require.NoError(t, err)
	} else {
		require.ErrorContains(t, err, "may not lock its rows beforehand")
	}

	f.Exec("REVOKE DELETE ON `shop-1.eu_owed` FROM " + account)
	_, faults = db.CheckServer(t.Context(), ns)
	require.ErrorContains(t, faults[0], "shop-1.eu_owed")
}

func TestMigrationsMayRace(t *testing.T) {
	t.Parallel()
	db := connect(t, testenv.MySQL(t).URL, "UTC")
	applied := make([]int, 3)
	var all sync.WaitGroup
	for i := range applied {
		all.Go(func() {
			var err error
			applied[i], err = db.Migrate(t.Context(), orders.DefaultNamespace)
			assert.NoError(t, err)
		})
	}
	all.Wait()
	require.ElementsMatch(t, []int{0, 0, 1}, applied)
}

func TestAStalledTransactionLosesItsLocks(t *testing.T) {
	f := newFixture(t)
	s := f.Open(nil)
	f.Cancel(s, f.Overdue(1)...)
	_, err := s.Relay(t.Context(), func(context.Context, []orders.Outcome) error {
		testenv.Until(t, "another relay gets the outcome", func() bool { return len(f.Relay(s)) == 1 })
		return nil
	})
	require.Equal(t, store.Unavailable, f.Database.Classify(err), "%v", err)
}

func TestAWriteThatIsGivenUpIsInterrupted(t *testing.T) {
	f := newFixture(t)
	s, ids := f.Open(nil), f.Overdue(1)
	f.Exec("CREATE TRIGGER slow BEFORE UPDATE ON orders FOR EACH ROW WHILE NEW.status = 'cancelled' DO DO sleep(0.01); END WHILE")
	ctx, cancel := context.WithCancel(t.Context())
	var worker sync.WaitGroup
	worker.Go(func() {
		_, err := s.Cancel(ctx, store.Batch{IDs: ids})
		assert.Error(t, err)
	})
	testenv.Until(t, "the trigger runs", func() bool {
		return f.Number("SELECT count(*) FROM information_schema.processlist WHERE db = database() AND state = 'User sleep'") == 1
	})
	cancel()
	worker.Wait()
	f.Exec("UPDATE orders SET status = 'paid' WHERE status = 'pending'")
	require.Equal(t, 1, f.Number("SELECT count(*) FROM orders WHERE status = 'paid'"))
}

func TestManyFailuresGetTheirOwnReasonsWithoutTheShopsValues(t *testing.T) {
	f := newFixture(t, "CREATE TABLE notes (email varchar(30) PRIMARY KEY)", "INSERT INTO notes VALUES ('ann@example.com')")
	ids := f.Overdue(12)
	f.Exec("CREATE TRIGGER closed BEFORE UPDATE ON orders FOR EACH ROW IF NEW.id <= 6 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'ask ann@example.com'; END IF")
	s := f.Open(func(m *store.Mapping) {
		m.Then = []string{"INSERT INTO notes VALUES (IF($1 = 12, 'bob', 'ann@example.com'))"}
	})
	reasons := map[orders.ID]error{}
	testenv.Until(t, "each has been tried alone", func() bool {
		verdicts, err := s.Cancel(t.Context(), store.Batch{IDs: ids, Retry: true})
		require.NoError(t, err)
		ids = nil
		for _, v := range verdicts {
			if reasons[v.ID] = v.Err; v.Err == store.ErrSetAside { //nolint:errorlint // it is never wrapped
				ids = append(ids, v.ID)
			}
		}
		return len(ids) == 0
	})
	require.NoError(t, reasons["12"])
	require.EqualError(t, reasons["11"], "Error 1062 (23000): Duplicate entry …")
	require.NotContains(t, reasons["1"].Error(), "ann")
	require.Contains(t, store.Reason(reasons["1"]), "ask ann")
}

func TestWhoeverHasHeldALockIsNamed(t *testing.T) {
	f := newFixture(t)
	var session int
	checkout := f.Hold("UPDATE stock SET available = 1")
	require.NoError(t, checkout.QueryRowContext(t.Context(), "SELECT connection_id()").Scan(&session))
	s := f.Open(nil)
	var blockers []store.Blocker
	testenv.Until(t, "the lock is old", func() bool {
		time.Sleep(150 * time.Millisecond) // InnoDB refreshes its list only after 100 ms without a reader.
		var err error
		blockers, err = s.Blockers(t.Context(), nil)
		require.NoError(t, err)
		// Other tests create their databases from sessions that are in none.
		blockers = slices.DeleteFunc(blockers, func(b store.Blocker) bool { return b.PID != session && b.State == "active" })
		return len(blockers) > 0
	})
	require.Equal(t, []store.Blocker{{PID: session, User: "admin", State: "idle in transaction"}}, blockers)
}
