package consumer_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/consumer"
	"github.com/lapse/lapse/internal/testenv"
	"github.com/lapse/lapse/orders"
)

// backlogStore shows the sweep a backlog, and checks the queue after each page.
type backlogStore struct {
	consumer.Store
	f    *fixture
	left atomic.Int64
}

const backlogPage = 20_000

func (s *backlogStore) Sweep(ctx context.Context, history time.Duration, queue func([]orders.Verdict) error) (int, error) {
	for s.left.Load() > 0 {
		page := make([]orders.Verdict, backlogPage)
		for i := range page {
			page[i] = orders.Verdict{ID: orders.ID(strconv.Itoa(int(s.left.Load())*backlogPage + i)), Standing: orders.Overdue}
		}
		if err := queue(page); err != nil {
			return 0, err
		}
		stats, err := s.f.fleet.Queue.Stats(ctx)
		assert.NoError(s.f, err)
		assert.Less(s.f, stats.Waiting, 100_000+backlogPage)
		s.left.Add(-1)
	}
	return s.Store.Sweep(ctx, history, queue)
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
	testenv.Until(t, "the sweep has read every page", func() bool { return store.left.Load() == 0 })
}
