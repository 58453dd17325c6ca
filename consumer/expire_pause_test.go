package consumer_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/consumer"
	"github.com/lapse/lapse/delayqueue"
	"github.com/lapse/lapse/internal/dev/testenv"
	"github.com/lapse/lapse/internal/store"
)

// pausingEngine lets a pause begin when a worker already has its orders in hand.
type pausingEngine struct {
	store.Engine
	operator *store.Store
	pausedAt atomic.Pointer[time.Time]
}

func (e *pausingEngine) Cancel(ctx context.Context, attempt store.Attempt) (store.AttemptResult, error) {
	if err := e.operator.SetPaused(ctx, true); err != nil {
		return store.AttemptResult{}, err
	}
	e.pausedAt.Store(new(time.Now()))
	return e.Engine.Cancel(ctx, attempt)
}

func TestAnOrderThatAPauseTurnsBackStaysDue(t *testing.T) {
	f := newFixture(t, tableMode())
	engine := &pausingEngine{operator: store.Of(f.store)}
	f.start(consumer.Config{Store: f.storeOver(engine, &engine.Engine)})
	f.place(1, 1, 0)
	testenv.Until(t, "the worker meets the pause", func() bool { return engine.pausedAt.Load() != nil })
	entry := f.awaitEntry("1", "is back in the queue", func(e delayqueue.Entry, found bool) bool { return found && !e.Leased })
	require.Less(t, entry.At.Sub(*engine.pausedAt.Load()), 100*time.Millisecond)
}
