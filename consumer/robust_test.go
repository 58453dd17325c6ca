package consumer_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/consumer"
	"github.com/lapse/lapse/internal/testenv"
	"github.com/lapse/lapse/orders"
)

func TestAHookThatPanicsCountsAsWait(t *testing.T) {
	f := newFixture(t, tableMode())
	var calls atomic.Int64
	f.start(consumer.Config{Confirm: consumer.ConfirmFunc(func(context.Context, []orders.Question) (map[orders.ID]orders.Decision, error) {
		if calls.Add(1) == 1 {
			panic("no provider")
		}
		return map[orders.ID]orders.Decision{"1": orders.DecideCancel}, nil
	})})
	f.place(1, 1, 0)
	f.awaitCancelled("1")
	require.EqualValues(t, 2, calls.Load())
}

// The package's check for leaked goroutines is what this asserts with.
func TestAWorkerThatNeverRunsLeavesNothingBehind(t *testing.T) {
	require.Error(t, newFixture(t, tableMode()).worker(consumer.Config{}).Ready())
}

// slowStore has sweeps that take longer than the pause between them, and then fail.
type slowStore struct {
	consumer.Store
	patrols atomic.Int64
	pauses  chan time.Duration
	ended   time.Time
}

func (s *slowStore) EndStuck(context.Context) error {
	s.patrols.Add(1)
	return nil
}

func (s *slowStore) Sweep(ctx context.Context, history time.Duration, queue func([]orders.Verdict) error) (int, error) {
	if s.ended.IsZero() {
		defer func() { s.ended = time.Now() }()
		held, err := s.Store.Sweep(ctx, history, queue)
		for s.patrols.Load() < 3 && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		return held, err
	}
	select {
	case s.pauses <- time.Since(s.ended):
	default:
	}
	s.ended = time.Now()
	return 0, errors.New("no sweep today")
}

func TestSweepsPauseAfterALongOneAndBackOffAfterFailures(t *testing.T) {
	f := newFixture(t, tableMode())
	store := &slowStore{Store: f.store, pauses: make(chan time.Duration, 3)}
	f.start(consumer.Config{Store: store, SweepEvery: 2 * time.Second})
	testenv.Until(t, "three more sweeps have begun", func() bool { return len(store.pauses) == 3 })
	for _, least := range []time.Duration{2 * time.Second, time.Second, 2 * time.Second} {
		require.Greater(t, <-store.pauses, least-100*time.Millisecond)
	}
}
