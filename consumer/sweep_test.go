package consumer_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/consumer"
	"github.com/lapse/lapse/internal/testenv"
	"github.com/lapse/lapse/orders"
)

// backlogStore shows the sweep a backlog, and checks the queue before each page.
type backlogStore struct {
	consumer.Store
	f    *fixture
	left atomic.Int64
}

const backlogPage = 20_000

func (s *backlogStore) Sweep(ctx context.Context, _ orders.ID) (page orders.Page, _ error) {
	stats, err := s.f.fleet.Queue.Stats(ctx)
	assert.Less(s.f, stats.Waiting, 100_000)
	if n := s.left.Add(-1); n >= 0 {
		for i := range backlogPage {
			page.Next = orders.ID(strconv.Itoa(int(n)*backlogPage + i))
			page.Verdicts = append(page.Verdicts, orders.Verdict{ID: page.Next, Standing: orders.Overdue})
		}
	}
	return page, err
}

func (s *backlogStore) Cancel(ctx context.Context, batch orders.Batch) ([]orders.Verdict, error) {
	return s.Inspect(ctx, batch.IDs)
}

func (s *backlogStore) Inspect(_ context.Context, ids []orders.ID) (verdicts []orders.Verdict, _ error) {
	for _, id := range ids {
		verdicts = append(verdicts, orders.Verdict{ID: id, Standing: orders.Settled})
	}
	return verdicts, nil
}

func TestTheSweepCapsTheQueueAndComesBackForTheRest(t *testing.T) {
	f := newFixture(t, tableMode())
	store := &backlogStore{Store: f.store, f: f}
	require.NoError(t, f.store.Pause(t.Context()))
	f.start(consumer.Config{Store: store})
	store.left.Store(6)
	require.NoError(t, f.fleet.SweepNow(t.Context()))

	testenv.Until(t, "the queue is full", func() bool {
		stats, err := f.fleet.Queue.Stats(t.Context())
		return err == nil && stats.Waiting >= 100_000
	})
	require.NoError(t, f.store.Resume(t.Context()))
	testenv.Until(t, "the sweep has read every page", func() bool { return store.left.Load() < 0 })
}
