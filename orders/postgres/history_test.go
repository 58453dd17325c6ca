package postgres_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/orders"
	"github.com/lapse/lapse/orders/postgres"
)

func TestAnOutcomeKeepsItsIDAndAReopenedOrderGetsANewOne(t *testing.T) {
	f := newFixture(t)
	store, ctx := f.open(nil), t.Context()
	f.cancel(store, f.overdue(3)...)

	var attempted []orders.Outcome
	_, err := store.Relay(ctx, func(_ context.Context, outcomes []orders.Outcome) error {
		attempted = outcomes
		return errors.New("redis is away")
	})
	require.Error(t, err)
	require.Equal(t, attempted, f.relay(store))
	require.Empty(t, f.relay(store))

	replayed, err := store.Replay(ctx, time.Now().Add(-time.Hour))
	require.NoError(t, err)
	require.Equal(t, 3, replayed)
	require.Equal(t, attempted, f.relay(store))

	for _, wantFirst := range []bool{true, false} {
		first, err := store.ChangeEpoch(ctx, orders.RedisLoss{To: "new", Reannounce: time.Minute})
		require.NoError(t, err)
		require.Equal(t, wantFirst, first)
		require.Equal(t, wantFirst, len(f.relay(store)) == 3)
	}

	f.run("UPDATE orders SET status = 'pending', due = now() WHERE id = 1")
	f.cancel(store, "1")
	ids := map[string]bool{}
	for _, outcome := range append(attempted, f.relay(store)...) {
		ids[outcome.ID] = true
	}
	require.Len(t, ids, 4)
}

func TestARelayLeavesWhatItDoesNotSendToOthers(t *testing.T) {
	f := newFixture(t)
	store, ids := f.open(nil), f.overdue(3503)
	for _, batch := range [][]orders.ID{ids[:2000], ids[2000:3500], ids[3500:3501], ids[3501:]} {
		f.cancel(store, batch...)
	}
	more, err := store.Relay(t.Context(), func(_ context.Context, first []orders.Outcome) error {
		require.Len(t, first, 2000)
		require.Len(t, f.relay(store), 1503)
		return nil
	})
	require.NoError(t, err)
	require.True(t, more)
}

func TestTheCursorSkipsNothingThatCommitsOutOfOrder(t *testing.T) {
	f := newFixture(t)
	store := f.open(nil)
	slow := f.hold("INSERT INTO lapse.history (type, size, order_ids, deadlines) VALUES ('order.cancelled', 1, '{slow}', ARRAY[now()])")
	ids := f.overdue(6)
	f.cancel(store, ids[:5]...)
	f.cancel(store, ids[5])

	var cursor int64
	next := func() (got []orders.ID) {
		page, after, err := store.Outcomes(t.Context(), cursor, 2)
		require.NoError(t, err)
		for _, outcome := range page {
			got = append(got, outcome.OrderID)
		}
		cursor = after
		return got
	}
	require.Equal(t, [][]orders.ID{ids[:2], ids[2:4], ids[4:], nil}, [][]orders.ID{next(), next(), next(), next()})
	require.NoError(t, slow.Commit(t.Context()))
	require.Equal(t, []orders.ID{"slow"}, next())
}

func TestAnOrdersHistoryIsFoundInBatchesOfEverySize(t *testing.T) {
	f := newFixture(t)
	store := f.open(nil)
	ids := f.overdue(2000)
	f.cancel(store, ids[:1300]...)
	f.run("UPDATE orders SET status = 'pending', due = now() WHERE id <= 20")
	f.cancel(store, ids[:10]...)
	f.cancel(store, slices.Concat(ids[10:20], ids[1300:1800])...)

	announced := map[orders.ID][]orders.Outcome{}
	for _, outcome := range f.relay(store) {
		announced[outcome.OrderID] = append(announced[outcome.OrderID], outcome)
	}
	require.Len(t, announced["1"], 2)
	for i := 0; i < len(ids); i += 7 {
		dossier, err := store.Dossier(t.Context(), ids[i])
		require.NoError(t, err)
		var found []orders.Outcome
		for _, recorded := range dossier.History {
			found = append(found, recorded.Outcome)
		}
		require.Equal(t, announced[ids[i]], found, "order %s", ids[i])
	}
}

func TestLateMoneyIsFoundInALargeBatch(t *testing.T) {
	f := newFixture(t)
	store := f.open(func(m *postgres.Mapping) { m.Paid = "o.paid_at IS NOT NULL" })
	f.cancel(store, f.overdue(1000)...)
	f.relay(store)
	f.run("UPDATE orders SET paid_at = now() WHERE id = 777")
	require.NoError(t, store.SeekLateMoney(t.Context()))
	late := f.relay(store)
	require.Len(t, late, 1)
	require.Equal(t, orders.ID("777"), late[0].OrderID)
}

func TestLateMoneyIsAnnouncedOnceAndNotForAReopenedOrder(t *testing.T) {
	f := newFixture(t)
	store := f.open(func(m *postgres.Mapping) { m.Paid = "o.paid_at IS NOT NULL" })
	ids := f.overdue(6)
	f.run("UPDATE orders SET paid_at = now() WHERE id = 6")
	require.Equal(t, orders.Settled, f.cancel(store, ids[1:]...)[4].Standing, "paid, although its status lags")
	f.cancel(store, "1")
	f.run("UPDATE lapse.history SET at = at - interval '3 days' WHERE seq = 1")
	deadline := f.relay(store)[0].Deadline

	f.run("UPDATE orders SET status = 'pending', due = now() + interval '1 day' WHERE id = 4")
	f.sweep(store)
	// Order 3's payment moves its deadline, which is no reopening.
	f.run("UPDATE orders SET paid_at = now() WHERE id <= 4", "UPDATE orders SET status = 'paid', due = now() + interval '1 day' WHERE id IN (3, 4)")
	late := func() (got []orders.ID) {
		for _, outcome := range f.relay(store) {
			require.Equal(t, orders.TypePaidLate, outcome.Type)
			require.Equal(t, deadline, outcome.Deadline)
			got = append(got, outcome.OrderID)
		}
		return got
	}
	for _, want := range [][]orders.ID{{"2"}, nil} {
		_, err := store.Record(t.Context(), []orders.Arrival{{Event: orders.Paid("2")}, {Event: orders.Paid("2")}, {Event: orders.Paid("5")}, {Event: orders.Paid("6")}})
		require.NoError(t, err)
		require.Equal(t, want, late())
	}
	for _, want := range [][]orders.ID{{"1", "3"}, nil} {
		require.NoError(t, store.SeekLateMoney(t.Context()))
		require.ElementsMatch(t, want, late())
	}
}

func TestPruneKeepsWhatIsRecentUnsentOrStillFailing(t *testing.T) {
	f := newFixture(t)
	store, ctx := f.open(nil), t.Context()
	ids := f.overdue(6)
	f.cancel(store, ids[:2]...)
	f.cancel(store, "3")
	f.relay(store)
	f.cancel(store, "4")
	f.run("UPDATE lapse.history SET at = at - interval '2 hours' WHERE seq <> 2")
	require.NoError(t, store.NoteFailures(ctx, []orders.Failure{{OrderID: "1", Reason: "\x00\xff"}, {OrderID: "5", Reason: "stuck"}}, nil))
	require.NoError(t, store.Answered(ctx, []orders.ID{"1", "6"}, nil))

	require.NoError(t, store.Prune(ctx, time.Hour))
	require.Equal(t, 2, f.number("SELECT sum(size) FROM lapse.history"))
	require.Equal(t, 3+4, f.number("SELECT sum(order_id::integer) FROM lapse.history_orders"))
	require.Equal(t, 5, f.number("SELECT sum(order_id::integer) FROM lapse.failures"))
	require.Equal(t, 6, f.number("SELECT sum(order_id::integer) FROM lapse.confirmations"))
	require.Equal(t, orders.Settled, f.cancel(store, "6")[0].Standing, "the hook called it paid")
}
