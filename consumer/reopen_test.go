package consumer_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/consumer"
	"github.com/lapse/lapse/orders"
)

func TestConcurrentReopeningsShareTransactionsAndKeepTheirOwnAnswers(t *testing.T) {
	mapping := tableMode()
	mapping.Reopen.Set = "status = 'pending', due = now() + interval '1 hour'"
	f := newFixture(t, mapping)
	worker, _ := f.start(consumer.Config{})
	f.place(1, 101, 0)
	f.await("SELECT count(*) FROM orders WHERE status = 'cancelled'", 101)
	f.awaitIdle()
	f.run("UPDATE orders SET status = 'paid' WHERE id % 10 = 0")

	require.NoError(t, f.rdb.HSet(t.Context(), "lapse:lock:order:101", "java-client:1", 1).Err())
	ctx, giveUp := context.WithCancel(t.Context())
	locked := make(chan error)
	go func() { locked <- worker.Reopen(ctx, "101", time.Time{}) }()

	var calls sync.WaitGroup
	for call := range 200 { // twice for each order
		calls.Go(func() {
			n := 1 + call/2
			if err := worker.Reopen(t.Context(), orders.ID(strconv.Itoa(n)), time.Time{}); n%10 == 0 {
				assert.ErrorIs(t, err, consumer.ErrNotReopened, n)
			} else {
				assert.NoError(t, err, n)
			}
		})
	}
	calls.Wait()
	giveUp()
	require.Error(t, <-locked)

	require.Equal(t, 90, f.number("SELECT count(*) FROM orders WHERE status = 'pending'"))
	require.Equal(t, 90, f.number("SELECT sum(size) FROM lapse.history WHERE type = 'order.reopened'"))
	require.Less(t, f.number("SELECT count(*) FROM lapse.history WHERE type = 'order.reopened'"), 90)
}
