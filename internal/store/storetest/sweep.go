package storetest

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/orders"
)

func testSinceIsADayBeforeTheFirstStartAndStaysSo(t *testing.T, f Fixture) {
	s, err := store.Open(t.Context(), f.Database, store.Config{Mapping: new(f.Mapping())})
	require.NoError(t, err)
	require.NoError(t, s.Join(t.Context(), nil))
	overview, err := s.Overview(t.Context())
	require.NoError(t, err)
	f.Exec("INSERT INTO orders (id, due) VALUES (2, CURRENT_TIMESTAMP(6) - INTERVAL '24' HOUR)",
		fmt.Sprintf("INSERT INTO orders (id, due) SELECT 1, due - INTERVAL '%.0f' SECOND FROM orders", time.Since(overview.FirstStart).Seconds()+5))
	require.NoError(t, s.Join(t.Context(), nil))

	verdicts, leftAlone := f.Sweep(s)
	require.Len(t, verdicts, 1)
	require.EqualValues(t, "2", verdicts[0].ID)
	require.Equal(t, 1, leftAlone)
}

func testASweepPagesThroughOpenOrders(t *testing.T, f Fixture) {
	f.Overdue(25_000)
	f.Exec("UPDATE orders SET status = 'paid' WHERE id BETWEEN 100 AND 12099", "UPDATE orders SET due = NULL WHERE id = 2",
		"UPDATE orders SET due = CURRENT_TIMESTAMP(6) + INTERVAL '1' DAY WHERE id = 1", "UPDATE orders SET due = CURRENT_TIMESTAMP(6) - INTERVAL '1' YEAR WHERE id IN (3, 24999)")

	verdicts, leftAlone := f.Sweep(f.Open(nil))
	require.Equal(t, map[store.Result]int{store.Overdue: 12_996, store.Later: 1}, Tally(verdicts))
	require.Equal(t, 2, leftAlone)
}

func testWhatIsLeftOfABacklogIsNoSurprise(t *testing.T, f Fixture) {
	s, ids := f.Open(nil), f.Overdue(1000)
	_, err := s.Sweep(t.Context(), store.SweepPlan{
		History: 24 * time.Hour, Queue: func([]store.Verdict) error { return nil },
		AwaitDrain: func() { require.Equal(t, 900, Tally(f.Cancel(s, ids[:900]...))[store.Cancelled]) },
	})
	require.NoError(t, err)
	require.Equal(t, 100, f.Number("SELECT count(*) FROM lapse.overdue"), "cancelled orders are not listed")

	queued, _ := f.Sweep(s)
	require.Len(t, queued, 100)
	require.Equal(t, 100, Tally(f.Cancel(s, ids[900:]...))[store.Cancelled])
}

// tripBrake makes 100 orders overdue by an edit that comes after a sweep.
func (f Fixture) tripBrake() (*store.Store, []orders.ID) {
	s, ids := f.Open(nil), f.Overdue(100)
	f.Exec("UPDATE orders SET due = due + INTERVAL '1' DAY")
	f.Sweep(s)
	f.Exec("UPDATE orders SET due = due - INTERVAL '1' DAY")
	require.Equal(f, map[store.Result]int{store.Unexpected: 100}, Tally(f.Cancel(s, ids...)))
	queued, _ := f.Sweep(s)
	require.Empty(f, queued)
	require.Equal(f, map[store.Result]int{store.Held: 100}, Tally(f.Cancel(s, ids...)))
	return s, ids
}

func testTheBrakeHoldsSurprisesUntilTheyAreApproved(t *testing.T, f Fixture) {
	s, ids := f.tripBrake()
	pending, err := s.Pending(t.Context())
	require.NoError(t, err)
	require.Equal(t, 100, pending.Overdue)
	require.Equal(t, store.CauseBrake, pending.Held[0].Cause)

	ended, err := s.Approve(t.Context(), "7")
	require.NoError(t, err)
	require.Equal(t, 1, ended)
	require.Equal(t, map[store.Result]int{store.Held: 99, store.Cancelled: 1}, Tally(f.Cancel(s, ids...)))
	f.ApproveAll(s)
	require.Equal(t, map[store.Result]int{store.Cancelled: 99, store.Settled: 1}, Tally(f.Cancel(s, ids...)))
}

func testUndoingAnEditEndsTheBrakesHolds(t *testing.T, f Fixture) {
	s, _ := f.tripBrake()
	f.Exec("UPDATE orders SET due = due + INTERVAL '1' DAY")
	queued, _ := f.Sweep(s)
	require.Equal(t, map[store.Result]int{store.Later: 100}, Tally(queued))
	overview, err := s.Overview(t.Context())
	require.NoError(t, err)
	require.Zero(t, overview.HeldOrders()+len(overview.HeldWorkers))
}

func testARevivedOrderIsHeld(t *testing.T, f Fixture) {
	s := f.Open(nil)
	f.Cancel(s, f.Overdue(1)...)
	f.Exec("UPDATE orders SET status = 'pending'")
	require.Equal(t, store.Revived, f.Cancel(s, "1")[0].Result)
	f.Sweep(s)

	details, err := s.OrderDetails(t.Context(), "1")
	require.NoError(t, err)
	require.Equal(t, store.CauseRevived, details.Hold.Cause)
	require.NotEmpty(t, details.HeldBecause())
	require.Equal(t, 2, f.Number("SELECT sum(available) FROM stock"))
}

func testDistantOrdersStillCountAsOpenAndAreSeenToBeReopened(t *testing.T, f Fixture) {
	s, ids := f.Open(reopenable), f.Overdue(12_000)
	f.Cancel(s, ids[0])
	f.Exec("UPDATE orders SET status = 'pending', due = due + INTERVAL '1' YEAR")
	f.Sweep(s)
	f.Exec("UPDATE orders SET status = 'paid', paid_at = CURRENT_TIMESTAMP(6) WHERE id = 1",
		"UPDATE orders SET due = due - INTERVAL '1' YEAR WHERE id > 11000")
	require.NoError(t, s.SeekLateMoney(t.Context()))
	require.Equal(t, 1, f.Number("SELECT count(*) FROM lapse.history"), "the payment was not late")

	queued, _ := f.Sweep(s)
	require.Equal(t, 1000, Tally(queued)[store.Overdue], "under a tenth of the open orders do not trip the brake")
}

// As text, the IDs 1 and 99 are the least and the greatest. History that is
// dense is searched in another way than history that is sparse.
func testEarlierCancellationsAreFoundWhereverTheyLieInABatch(t *testing.T, f Fixture) {
	s, ids := f.Open(reopenable), f.Overdue(200)
	var before []orders.ID
	for _, more := range [][]orders.ID{{"99"}, {"1", "150", "200"}, ids[1:98]} {
		f.Exec("UPDATE orders SET due = due - INTERVAL '1' YEAR WHERE due > CURRENT_TIMESTAMP(6)")
		require.Equal(t, len(more), Tally(f.Cancel(s, more...))[store.Cancelled])
		before = append(before, more...)
		f.Exec("UPDATE orders SET due = due + INTERVAL '1' YEAR WHERE status = 'pending' AND id NOT IN (SELECT CAST(order_id AS decimal) FROM lapse.history_orders)",
			"UPDATE orders SET status = 'pending'")
		require.Equal(t, map[store.Result]int{store.Revived: len(before), store.Later: 200 - len(before)}, Tally(f.Cancel(s, ids...)))

		require.NotZero(t, f.Number("SELECT count(*) FROM lapse.history_orders WHERE watched"))
		f.Sweep(s)
		require.Zero(t, f.Number("SELECT count(*) FROM lapse.history_orders WHERE watched"), "the sweep has seen each one open again")
		f.Exec("DELETE FROM lapse.holds", "UPDATE lapse.rules SET swept_until = NULL")
	}

	// These are the ends of a page whose IDs have one length.
	f.Exec("UPDATE orders SET status = 'paid' WHERE id < 150", "DELETE FROM lapse.history_orders WHERE order_id NOT IN ('150', '200')",
		"UPDATE lapse.history_orders SET watched = true")
	f.Sweep(s)
	require.Zero(t, f.Number("SELECT count(*) FROM lapse.history_orders WHERE watched"))
}
