package storetest

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/orders"
)

// Fixture is a migrated database with a small shop in it. The shop has these tables:
//
//	orders   (id bigint PRIMARY KEY, status text DEFAULT 'pending', due time, paid_at time, divisor integer DEFAULT 1)
//	items    (order_id bigint, sku integer, quantity integer)
//	stock    (sku integer PRIMARY KEY, available integer), with 0 of the SKUs 1 to 3
//	payments (order_id bigint)
//	receipts (order_id bigint REFERENCES orders)
type Fixture struct {
	*testing.T
	Database store.Database
	// Shop is the shop's own connections. Tests reach Lapse's tables through it as lapse.NAME.
	Shop *sql.DB
	// Amounts selects the SKU and the quantity of the lines of the orders $1.
	Amounts string
	// Prefix starts the names of Lapse's tables, in the place of "lapse.".
	Prefix string
	// Owes is true of an engine that leaves a debt to a locked counter, and cancels the order.
	Owes bool
}

func (f Fixture) inDialect(sql string) string { return strings.ReplaceAll(sql, "lapse.", f.Prefix) }

// Mapping returns the shop's mapping.
func (f Fixture) Mapping() store.Mapping {
	return store.Mapping{
		Table: "orders", ID: "id", Unpaid: "o.status = 'pending'", Deadline: "o.due", Cancel: "status = 'cancelled'",
		Release: []store.Release{{Table: "stock", Key: []string{"sku"}, Column: "available", Amounts: f.Amounts}},
	}
}

// Exec runs statements as the shop.
func (f Fixture) Exec(statements ...string) {
	f.Helper()
	for _, statement := range statements {
		_, err := f.Shop.ExecContext(f.Context(), f.inDialect(statement))
		require.NoError(f, err, "%.500s", statement)
	}
}

// Number returns the result of a query.
func (f Fixture) Number(query string) (n int) {
	f.Helper()
	require.NoError(f, f.Shop.QueryRowContext(f.Context(), f.inDialect(query)).Scan(&n))
	return n
}

// Hold runs a statement in a transaction that stays open, at most until the test ends.
func (f Fixture) Hold(statement string) *sql.Tx {
	tx, err := f.Shop.BeginTx(context.WithoutCancel(f.Context()), nil)
	require.NoError(f, err)
	f.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.ExecContext(f.Context(), statement)
	require.NoError(f, err)
	return tx
}

// Overdue adds the orders 1 to n, which each hold 2 of SKU 1, and returns their IDs.
func (f Fixture) Overdue(n int) []orders.ID {
	ids, rows := make([]orders.ID, n), make([]string, n)
	for i := range ids {
		ids[i] = orders.ID(strconv.Itoa(i + 1))
		rows[i] = "(" + string(ids[i]) + ")"
	}
	f.Exec("INSERT INTO orders (id) VALUES "+strings.Join(rows, ","), "UPDATE orders SET due = CURRENT_TIMESTAMP(6) - INTERVAL '1' MINUTE",
		"INSERT INTO items SELECT id, 1, 2 FROM orders")
	return ids
}

// TryOpen opens a store with the shop's mapping, after a change to it that may be nil.
func (f Fixture) TryOpen(change func(*store.Mapping)) (*store.Store, error) {
	mapping := f.Mapping()
	if change != nil {
		change(&mapping)
	}
	return store.Open(f.Context(), f.Database, store.Config{Mapping: &mapping, Since: time.Now().Add(-time.Hour)})
}

// Open is TryOpen for a mapping that must work.
func (f Fixture) Open(change func(*store.Mapping)) *store.Store {
	f.Helper()
	s, err := f.TryOpen(change)
	require.NoError(f, err)
	return s
}

// Cancel returns the verdicts of a call that must succeed.
func (f Fixture) Cancel(s *store.Store, ids ...orders.ID) []store.Verdict {
	f.Helper()
	verdicts, err := s.Cancel(f.Context(), store.Batch{IDs: ids})
	require.NoError(f, err)
	return verdicts
}

// Relay announces all that is unsent.
func (f Fixture) Relay(s *store.Store) (sent []orders.Outcome) {
	f.Helper()
	for more := true; more; {
		var err error
		more, err = s.Relay(f.Context(), func(_ context.Context, outcomes []orders.Outcome) error {
			sent = append(sent, outcomes...)
			return nil
		})
		require.NoError(f, err)
	}
	return sent
}

// ApproveAll ends all holds.
func (f Fixture) ApproveAll(s *store.Store) {
	f.Helper()
	pending, err := s.Pending(f.Context())
	require.NoError(f, err)
	_, err = s.ApproveAll(f.Context(), pending.At)
	require.NoError(f, err)
}

// Sweep returns what a sweep would queue, and how many orders it left alone.
func (f Fixture) Sweep(s *store.Store) (queued []store.Verdict, leftAlone int) {
	f.Helper()
	_, err := s.Sweep(f.Context(), store.SweepPlan{History: 30 * 24 * time.Hour, Ahead: 30 * 24 * time.Hour, Queue: func(page []store.Verdict) error {
		queued = append(queued, page...)
		return nil
	}})
	require.NoError(f, err)
	return queued, f.Number("SELECT left_alone FROM lapse.rules WHERE name = ''")
}

// Results lists each verdict's result.
func Results(verdicts []store.Verdict) (all []store.Result) {
	for _, v := range verdicts {
		all = append(all, v.Result)
	}
	return all
}

// Tally counts the verdicts by result.
func Tally(verdicts []store.Verdict) map[store.Result]int {
	counts := map[store.Result]int{}
	for _, v := range verdicts {
		counts[v.Result]++
	}
	return counts
}
