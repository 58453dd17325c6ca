package pgengine_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/dev/testenv"
	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/internal/store/storetest"
	"github.com/lapse/lapse/orders"
)

// countAttempts has the sequence attempts count the transactions that try to cancel
// anything: a trial's are the ones in which it has a step.
const countAttempts = `CREATE SEQUENCE attempts; CREATE FUNCTION count_attempt() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	IF coalesce(current_setting('lapse.trial_step', true), '') = '' THEN PERFORM nextval('attempts'); END IF; RETURN NULL; END $$;
	CREATE TRIGGER count_attempt BEFORE UPDATE ON orders FOR EACH STATEMENT EXECUTE FUNCTION count_attempt()`

// cancelAll repeats the orders that were set aside, as a worker would, and returns each one's last verdict.
func (f fixture) cancelAll(s *store.Store, ids []orders.ID) (all []store.Verdict, calls int) {
	for ; len(ids) > 0; calls++ {
		verdicts, err := s.Cancel(f.Context(), store.Batch{IDs: ids, Retry: calls > 0})
		require.NoError(f, err)
		ids = nil
		for _, v := range verdicts {
			if v.Err == store.ErrSetAside || v.Result == store.Busy { //nolint:errorlint // it is never wrapped
				ids = append(ids, v.ID)
			} else {
				all = append(all, v)
			}
		}
	}
	return all, calls
}

func TestARetryThatIsSlowToFailHasMoreThanOneTrial(t *testing.T) {
	f := newFixture(t)
	ids := f.Overdue(9)
	// Three orders use up a trial's time, and a real attempt takes several times as long.
	f.Exec(trigger("TRIGGER t BEFORE UPDATE ON orders",
		"PERFORM pg_sleep(CASE current_setting('lapse.trial_step', true) WHEN 'cancel' THEN 0.07 ELSE 0.8 END); RAISE 'frozen'"))
	s := f.Open(nil)
	testenv.Until(t, "one retry reaches every order", func() bool {
		verdicts, err := s.Cancel(t.Context(), store.Batch{IDs: ids, Retry: true})
		require.NoError(t, err)
		return !errors.Is(verdicts[8].Err, store.ErrSetAside)
	})
}

func TestManyFailingOrdersCostFewTransactions(t *testing.T) {
	const bad = "NEW.id % 50 <> 0"
	for name, tc := range map[string]struct {
		sql    string
		change func(*store.Mapping)
		reason string
	}{
		"a check":        {sql: "ALTER TABLE orders ADD CONSTRAINT frozen CHECK (status = 'pending' OR id % 50 = 0)", reason: `"frozen"`},
		"a counter":      {sql: "UPDATE items SET sku = 2 WHERE order_id % 50 <> 0; ALTER TABLE stock ADD CONSTRAINT cap CHECK (sku = 1 OR available = 0)", reason: `"cap"`},
		"trigger raises": {sql: trigger("TRIGGER t BEFORE UPDATE ON orders", "IF "+bad+" THEN RAISE 'boom' USING ERRCODE = '23000'; END IF"), reason: "boom"},
		"trigger vetoes": {sql: trigger("TRIGGER t BEFORE UPDATE ON orders", "IF "+bad+" THEN RETURN NULL; END IF"), reason: "vetoed"},
		"deferred": {
			sql:    trigger("CONSTRAINT TRIGGER t AFTER UPDATE ON orders INITIALLY DEFERRED", "IF "+bad+" THEN RAISE 'at commit'; END IF"),
			reason: "at commit",
		},
		"cancel is idle": {change: func(m *store.Mapping) {
			m.Cancel = "status = CASE o.divisor WHEN 0 THEN 'pending' ELSE 'cancelled' END"
		}, reason: "still unpaid"},
		"deadline raises": {change: func(m *store.Mapping) { m.Deadline = "o.due + interval '1 second' / o.divisor" }, reason: "division by zero"},
		"then raises":     {change: func(m *store.Mapping) { m.Then = []string{"SELECT 1 / divisor FROM orders WHERE id = $1 -- why"} }, reason: "division by zero"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			ids := f.Overdue(600)
			f.Exec("UPDATE orders SET divisor = 0 WHERE id % 50 <> 0", tc.sql, countAttempts)
			verdicts, calls := f.cancelAll(f.Open(tc.change), ids)
			require.Equal(t, map[store.Result]int{store.Cancelled: 12, store.Failed: 588}, storetest.Tally(verdicts))
			for _, v := range verdicts {
				if v.Err != nil {
					require.Contains(t, store.Reason(v.Err), tc.reason)
					require.NotContains(t, v.Err.Error(), "boom", "what a trigger says stays out of logs")
				}
			}
			assert.Less(t, f.Number("SELECT last_value FROM attempts"), 40+5*calls)
			assert.Equal(t, 24, f.Number("SELECT sum(available) FROM stock"))
			assert.Equal(t, 12, f.Number("SELECT sum(size) FROM lapse.history"))
		})
	}
}

func TestManyRowsThatCannotBeReadAreEachBlamed(t *testing.T) {
	f := newFixture(t, "CREATE SEQUENCE reads")
	ids := f.Overdue(2000)
	f.Exec("UPDATE orders SET divisor = 0 WHERE id % 100 <> 0")
	s := f.Open(func(m *store.Mapping) {
		m.Deadline = "o.due + interval '1 second' / (0 * nextval('reads') + o.divisor)"
	})
	verdicts, err := s.Inspect(t.Context(), ids)
	require.NoError(t, err)
	require.Equal(t, map[store.Result]int{store.Overdue: 20, store.Failed: 1980}, storetest.Tally(verdicts))
	assert.Less(t, f.Number("SELECT last_value FROM reads"), 2200, "splitting would read each row twice")
}

func TestAStuckCounterIsRememberedAndShrinksNoBatch(t *testing.T) {
	f := newFixture(t)
	ids := f.Overdue(400)
	f.Exec("UPDATE items SET sku = 2 WHERE order_id % 2 = 0", "UPDATE orders SET status = 'paid' WHERE id = 400", countAttempts)
	checkout := f.Hold("UPDATE stock SET available = available - 1 WHERE sku = 2")
	s := f.Open(nil)
	testenv.Until(t, "the other orders are cancelled", func() bool {
		return storetest.Tally(f.Cancel(s, ids[:200]...))[store.Busy] == 100 && f.Number("SELECT sum(available) FROM stock") == 200
	})

	attempts := f.Number("SELECT last_value FROM attempts")
	assert.Equal(t, map[store.Result]int{store.Cancelled: 100, store.Busy: 99, store.Settled: 1}, storetest.Tally(f.Cancel(s, ids[200:]...)))
	assert.Equal(t, attempts+1, f.Number("SELECT last_value FROM attempts"))
	assert.Greater(t, s.BatchSize(), 100)

	require.NoError(t, checkout.Rollback())
	assert.Equal(t, 199, storetest.Tally(f.Cancel(s, ids...))[store.Cancelled])
}

func TestARowThatThenNeedsHoldsUpOnlyItsOwnOrders(t *testing.T) {
	f := newFixture(t)
	ids := f.Overdue(20)
	f.Exec("UPDATE items SET sku = 2 WHERE order_id % 2 = 0")
	f.Hold("SELECT FROM stock WHERE sku = 2 FOR UPDATE")
	s := f.Open(func(m *store.Mapping) {
		m.Release, m.Then = nil, []string{"UPDATE stock s SET available = available + quantity FROM items l WHERE l.sku = s.sku AND order_id = $1"}
	})
	testenv.Until(t, "the other orders are cancelled", func() bool {
		return storetest.Tally(f.Cancel(s, ids...))[store.Busy] == 10 && f.Number("SELECT sum(available) FROM stock") == 20
	})
}

func TestASlowThenGetsBatchesThatFitItsBudget(t *testing.T) {
	f := newFixture(t)
	ids := f.Overdue(300)
	s := f.Open(func(m *store.Mapping) { m.Then = []string{"SELECT pg_sleep(0.003) WHERE $1::bigint > 0"} })
	f.Exec(countAttempts)
	verdicts, _ := f.cancelAll(s, ids)
	require.Equal(t, 300, storetest.Tally(verdicts)[store.Cancelled])
	assert.Equal(t, f.Number("SELECT count(*) FROM lapse.history"), f.Number("SELECT last_value FROM attempts"), "none was rolled back")
	assert.LessOrEqual(t, s.BatchSize(), 40)
}

func TestAStoreFollowsAChangeOfType(t *testing.T) {
	f := newFixture(t, "ALTER TABLE orders ALTER id TYPE integer; ALTER TABLE items ALTER order_id TYPE integer")
	s := f.Open(nil)
	f.Overdue(2)
	require.Equal(t, store.Cancelled, f.Cancel(s, "1")[0].Result)

	f.Exec("ALTER TABLE stock ALTER available TYPE numeric(12, 3); ALTER TABLE items ALTER quantity TYPE numeric(12, 3); UPDATE items SET quantity = 1.5")
	require.Equal(t, store.Cancelled, f.Cancel(s, "2")[0].Result)
	require.Equal(t, 3500, f.Number("SELECT (1000 * sum(available))::integer FROM stock"))

	f.Exec("ALTER TABLE orders ALTER id TYPE bigint; ALTER TABLE items ALTER order_id TYPE bigint",
		"INSERT INTO orders (id, due) VALUES (3000000000, now()); INSERT INTO items VALUES (3000000000, 2, 1)")
	swept, _ := f.Sweep(s)
	require.Len(t, swept, 1)
	require.Equal(t, store.Cancelled, f.Cancel(s, swept[0].ID)[0].Result)

	f.Exec("ALTER TABLE orders ALTER id TYPE text; ALTER TABLE items ALTER order_id TYPE text")
	testenv.Until(t, "a text ID is admitted", func() bool {
		_, err := s.Admit(context.Background(), orders.Paid("A-1"))
		return err == nil
	})
}
