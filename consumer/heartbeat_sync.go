package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lapse/lapse/internal/fleet"
	"github.com/lapse/lapse/internal/store"
)

const serverTimeout = 3 * time.Second

// view is what a worker knew of the servers when it last found them in agreement.
type view struct {
	store.SharedState
	at time.Time
	// group is the incarnation of the workers' consumer group.
	group string
	// redisCheckpoint is Redis's copy of the checkpoint's number.
	redisCheckpoint int64
	// losses counts the losses of data, on either side, that the worker has lived through.
	losses int
}

// refresh reads the database's clock and shared state, checks that Redis and the
// database belong together, and recovers if either has lost data. One runs at a time.
func (w *Worker) refresh() error {
	err := w.reconcile()
	for errors.Is(err, errChanged) {
		err = w.reconcile()
	}
	w.health.set(&w.health.servers, err)
	switch {
	case isRefusal(err):
		w.refuse(err)
		fallthrough
	case errors.Is(err, errWaiting):
		w.mismatched.Store(true)
	case err == nil:
		w.mismatched.Store(false)
	default: // what a worker could not watch was not quiet
		w.databaseQuiet, w.redisQuiet = quiet{}, quiet{}
	}
	return err
}

var (
	// errChanged says that the servers have been changed, and must be read again.
	errChanged = errors.New("changed")
	// errWaiting marks a disagreement that the worker will settle, unless other workers are at work.
	errWaiting = errors.New("waiting to see whether other workers are running")
)

func isRefusal(err error) bool {
	return errors.Is(err, store.ErrOtherUse) || errors.Is(err, fleet.ErrOtherDatabase)
}

func (w *Worker) reconcile() error {
	ctx, cancel := context.WithTimeout(w.working, serverTimeout)
	defer cancel()

	// The database is read first, so that a stale view of Redis can never
	// overwrite an epoch that another worker recorded meanwhile.
	asked := time.Now()
	state, err := w.readSharedState(ctx)
	if err != nil {
		w.writable.Store(false)
		w.countWrites(ctx) // events pile up unread, which is when their loss matters
		return err
	}
	owner, err := w.fleet.Claim(ctx, state.Identity)
	if err != nil && !isRefusal(err) {
		w.writable.Store(!w.databaseBehind) // the API does not need Redis
		return fmt.Errorf("cannot reach Redis: %w", err)
	}
	if err == nil && owner.Checkpoint > state.Checkpoint.Number { // or a checkpoint fell between the two reads
		asked = time.Now()
		state, err = w.readSharedState(ctx)
	}
	w.databaseBehind = owner.Checkpoint > state.Checkpoint.Number
	if w.writable.Store(err == nil && !w.databaseBehind); err != nil {
		return err
	}
	if err := w.readSkew(ctx); err != nil {
		return fmt.Errorf("cannot reach Redis: %w", err)
	}
	if w.databaseBehind {
		return w.recoverDatabase(state, owner)
	}
	w.claimed, w.redisQuiet = true, quiet{}
	group, err := w.checkRedis(ctx, state)
	if err != nil {
		return err
	}
	if !w.joined {
		if err := w.join(ctx); err != nil {
			return fmt.Errorf("cannot record this worker's settings: %w", err)
		}
		w.joined = true
		return errChanged
	}

	w.databaseQuiet = quiet{}
	last := w.view.Load()
	next := &view{SharedState: state, at: asked, group: group, redisCheckpoint: owner.Checkpoint, losses: last.losses}
	if last.Epoch != state.Epoch || last.Restores != state.Restores {
		next.losses++
	}
	w.view.Store(next)
	return nil
}

// join records the worker's rules and webhooks, before it causes any outcome.
func (w *Worker) join(ctx context.Context) (err error) {
	for _, r := range w.rules {
		err = cmp.Or(err, r.store.Join(ctx, w.safeguards))
	}
	for _, hook := range w.webhooks {
		err = cmp.Or(err, w.unpaid.store.AddWebhook(ctx, hook.name))
	}
	return err
}

func (w *Worker) readSharedState(ctx context.Context) (store.SharedState, error) {
	asked := time.Now()
	state, err := w.unpaid.store.SharedState(ctx)
	if isRefusal(err) {
		return state, err
	} else if err != nil {
		return state, fmt.Errorf("cannot reach %s: %w", w.unpaid.info.Database, err)
	}
	w.clock.observe(state.Now, asked, time.Now())
	w.distance.database.learn(time.Since(asked))
	for _, r := range w.rules {
		if err := r.observe(state); err != nil {
			return state, err
		}
	}
	if state.Unsent {
		w.unsent.raise()
		w.undelivered.raise()
	}
	return state, nil
}

// readSkew compares Redis's clock, which dates events, with the database's. The
// estimate moves only when a reading rules it out, so clocks in step give 0.
func (w *Worker) readSkew(ctx context.Context) error {
	const tolerance = 20 * time.Millisecond
	before := w.clock.now()
	redisNow, err := w.cfg.Redis.Time(ctx).Result()
	if err != nil {
		return err
	}
	least, most := before.Sub(redisNow), w.clock.now().Sub(redisNow)
	if skew := time.Duration(w.skew.Load()); skew < least-tolerance || skew > most+tolerance {
		w.skew.Store(int64(most))
	}
	return nil
}

// quiet watches a number that running workers raise every second.
type quiet struct {
	number  int64
	since   time.Time
	changes int
}

// quietFor is how long that number must stand still for the workers to count as gone.
const quietFor = 4 * checkpointEvery

func (q *quiet) lasted(number int64) bool {
	if q.since.IsZero() || q.number != number {
		q.number, q.since, q.changes = number, time.Now(), q.changes+1
	}
	return time.Since(q.since) >= quietFor
}
