package postgres_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/testenv"
	"github.com/lapse/lapse/orders"
)

// Workers are not ready until a loss is recorded, so it must not wait for
// relays that start after it, as they do all through a long backlog.
func TestALossWaitsOnlyForTheRelaysInFlight(t *testing.T) {
	f := newFixture(t)
	store, ctx, ids := f.open(nil), t.Context(), f.overdue(2)
	waiting := func() int {
		return f.number("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
	}
	var calls sync.WaitGroup
	relay := func(send func()) {
		calls.Go(func() {
			_, err := store.Relay(ctx, func(context.Context, []orders.Outcome) error { send(); return nil })
			assert.NoError(t, err)
		})
	}

	f.cancel(store, ids[0])
	sending, finish := make(chan struct{}), make(chan struct{})
	relay(func() { close(sending); <-finish })
	<-sending
	f.cancel(store, ids[1])
	calls.Go(func() {
		_, err := store.ChangeEpoch(ctx, orders.RedisLoss{To: "new", Reannounce: time.Minute})
		assert.NoError(t, err)
	})
	testenv.Until(t, "the loss waits for the first relay", func() bool { return waiting() == 1 })

	var sent atomic.Bool
	relay(func() { sent.Store(true) })
	testenv.Until(t, "the second relay has sent, or waits", func() bool { return sent.Load() || waiting() == 2 })
	assert.False(t, sent.Load(), "the second relay went before the loss")
	close(finish)
	calls.Wait()
	assert.True(t, sent.Load())
}

func TestWorkersThatReportOneLossDoNotReachEverFurtherBack(t *testing.T) {
	f := newFixture(t)
	store, ids := f.open(nil), f.overdue(2)
	f.cancel(store, ids[0])
	f.relay(store)
	f.run("UPDATE lapse.history SET sent_at = sent_at - interval '1 day'")
	f.cancel(store, ids[1])
	recent := f.relay(store)

	for range 2 {
		require.NoError(t, store.Reannounce(t.Context(), time.Now().Add(-time.Hour)))
	}
	require.Equal(t, recent, f.relay(store))
}
