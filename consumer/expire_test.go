package consumer_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/consumer"
	"github.com/lapse/lapse/delayqueue"
	"github.com/lapse/lapse/internal/dev/testenv"
	"github.com/lapse/lapse/internal/fleet"
	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/locking"
	"github.com/lapse/lapse/orders"
)

func TestAnOrderLockedByTheShopWaits(t *testing.T) {
	f := newFixture(t, tableMode())
	f.start(consumer.Config{})
	require.NoError(t, f.rdb.HSet(t.Context(), "lapse:lock:order:7", "java-client:1", 1).Err())
	f.run("INSERT INTO orders (id, due) VALUES (7, now())")
	f.add("type", "order.created", "order_id", "007")
	f.place(8, 8, 500*time.Millisecond)
	f.awaitCancelled("8")

	require.NoError(t, f.rdb.Del(t.Context(), "lapse:lock:order:7").Err())
	f.awaitCancelled("7", "8")
}

func TestAnOrderThatIsNotCommittedYetIsLookedForAgain(t *testing.T) {
	f := newFixture(t, tableMode())
	f.start(consumer.Config{})
	f.publish(orders.Created("1", time.Time{}))
	f.awaitEntry("1", "was not found twice", func(e delayqueue.Entry, _ bool) bool { return e.Attempts >= 2 })
	f.run("INSERT INTO orders (id, due) VALUES (1, now())")
	f.awaitCancelled("1")
}

func TestAFailingOrderBacksOffWhileTheSweepRunsAndThenRecovers(t *testing.T) {
	f := newFixture(t, tableMode())
	f.run("INSERT INTO orders (id, due, divisor) VALUES (1, now(), 0), (2, now(), 1)")
	f.start(consumer.Config{SweepEvery: 50 * time.Millisecond})
	f.awaitCancelled("2")
	// A sweep that is under way at the first failure may queue the order once more.
	f.await("SELECT count(*) FROM lapse.failures WHERE attempts >= 4", 1)
	require.Equal(t, 1, f.number("SELECT count(*) FROM lapse.failures WHERE reason LIKE '%division by zero%' AND last_at >= first_at + interval '2.5 s'"))

	f.run("UPDATE orders SET divisor = 1")
	f.awaitCancelled("1", "2")
	f.await("SELECT count(*) FROM lapse.failures", 0)
}

func TestTheSweepPullsAShortenedDeadlineForward(t *testing.T) {
	f := newFixture(t, tableMode())
	f.start(consumer.Config{SweepEvery: 100 * time.Millisecond})
	f.place(1, 2, time.Hour)
	f.awaitEntry("1", "is queued", func(_ delayqueue.Entry, found bool) bool { return found })
	f.run("UPDATE orders SET due = now() WHERE id = 1")
	f.run("INSERT INTO orders (id, due) VALUES (3, now() - interval '1 year')")
	f.await("SELECT left_alone FROM lapse.rules", 1)
	f.awaitCancelled("1")
}

func TestWithoutAMajorityOfLockNodesCancellingWaits(t *testing.T) {
	f := newFixture(t, tableMode())
	var nodes []redis.UniversalClient
	frozen := testenv.Redis(t)
	dead := testenv.Redis(t)
	for _, url := range []string{testenv.Redis(t).URL(), frozen.URL(), dead.URL()} {
		node, err := locking.Dial(url)
		require.NoError(t, err)
		t.Cleanup(func() { _ = node.Close() })
		nodes = append(nodes, node)
	}
	worker, _ := f.start(consumer.Config{LockNodes: nodes})
	dead.Kill()
	f.place(1, 1, 0)
	f.awaitCancelled("1")

	frozen.Freeze()
	testenv.Until(t, "the worker says why it is not ready", func() bool { return errors.Is(worker.Ready(), locking.ErrNoQuorum) })
	f.place(2, 2, 0)
	f.awaitEntry("2", "is put back", func(e delayqueue.Entry, found bool) bool { return found && time.Since(e.At) > 300*time.Millisecond })
	f.awaitCancelled("1")
	frozen.Thaw()
	f.awaitCancelled("1", "2")
}

func TestMaxRateIsSharedAndCountsOnlyCancellations(t *testing.T) {
	f := newFixture(t, tableMode())
	f.start(consumer.Config{MaxRate: 100})
	f.start(consumer.Config{MaxRate: 100})
	require.NoError(t, store.Of(f.store).SetPaused(t.Context(), true))
	// Counted against the cap, the paid orders alone would outlast the test's patience.
	f.place(1, 7000, 0)
	f.run("UPDATE orders SET status = 'paid' WHERE id > 200")
	require.NoError(t, store.Of(f.store).SetPaused(t.Context(), false))
	f.await("SELECT count(closed_at) FROM orders", 200)
	f.awaitIdle()
	require.GreaterOrEqual(t, f.number("SELECT (1000 * extract(epoch FROM max(closed_at) - min(closed_at)))::integer FROM orders"), 1000)
}

// aheadEngine says that its clock is an hour ahead of the worker's and Redis's.
type aheadEngine struct {
	store.Engine
	looked atomic.Bool
}

func (e *aheadEngine) SharedState(ctx context.Context) (store.SharedState, error) {
	state, err := e.Engine.SharedState(ctx)
	state.Now = state.Now.Add(time.Hour)
	return state, err
}

func (e *aheadEngine) Cancel(ctx context.Context, attempt store.Attempt) (store.AttemptResult, error) {
	e.looked.Store(true)
	return e.Engine.Cancel(ctx, attempt)
}

func TestTheQueueRunsOnTheDatabasesClock(t *testing.T) {
	f := newFixture(t, tableMode())
	ahead := new(aheadEngine)
	f.start(consumer.Config{Store: f.storeOver(ahead, &ahead.Engine)})
	f.place(1, 1, 59*time.Minute)
	testenv.Until(t, "the order is looked at", ahead.looked.Load)
	require.Empty(t, f.announced(), "the real database still decides")
}

func TestAStoppingWorkerFinishesAnnouncesAndUnlocks(t *testing.T) {
	f := newFixture(t, tableMode())
	asked, answer := make(chan struct{}), make(chan struct{})
	worker, stop := f.start(consumer.Config{Confirm: consumer.ConfirmFunc(func(context.Context, []orders.Question) (map[orders.ID]orders.Decision, error) {
		close(asked)
		<-answer
		return map[orders.ID]orders.Decision{"1": orders.DecideCancel}, nil
	})})
	f.place(1, 1, 0)
	<-asked
	go stop()
	testenv.Until(t, "the worker is stopping", func() bool { return worker.Ready() != nil })
	close(answer)
	stop()

	require.Len(t, f.announced(), 1)
	require.Empty(t, f.rdb.Keys(t.Context(), "lapse:lock:*").Val())
	workers, err := f.fleet.Workers(t.Context())
	require.NoError(t, err)
	require.Empty(t, workers)
}

func TestABacklogWaitsForTheLanesThatOtherWorkersHave(t *testing.T) {
	mapping := tableMode()
	mapping.Then = []string{"SELECT $1::bigint"} // so that batches start small
	f := newFixture(t, mapping)
	var refusals atomic.Int64
	rdb := testenv.Client(t, f.server)
	rdb.AddHook(afterEach(func(cmd redis.Cmder) {
		if script, ok := cmd.(*redis.Cmd); ok && slices.Contains(cmd.Args(), "ask") && script.Val() == int64(0) {
			refusals.Add(1)
		}
	}))
	_, err := f.fleet.Report(t.Context(), fleet.WorkerInfo{Name: "another"})
	require.NoError(t, err)
	f.start(consumer.Config{Redis: rdb})

	// With a clock that is ahead, these never stop counting.
	others, err := fleet.New(f.rdb, orders.DefaultNamespace, func() time.Time { return time.Now().Add(time.Hour) })
	require.NoError(t, err)
	defer others.Close()
	var lanes [4]fleet.Lane
	for i := range lanes {
		lanes[i] = others.NewLane("", 4, 8)
		require.NoError(t, lanes[i].Join(t.Context()))
	}
	f.place(1, 5000, time.Second)
	testenv.Until(t, "a worker has been refused again and again", func() bool { return refusals.Load() > 5 })
	require.Less(t, f.number("SELECT count(*) FROM orders WHERE status = 'cancelled'"), 5000)

	for _, lane := range lanes {
		require.NoError(t, lane.Leave(t.Context(), 0))
	}
	f.await("SELECT count(*) FROM orders WHERE status = 'cancelled'", 5000)
}
