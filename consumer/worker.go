package consumer

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	"github.com/lapse/lapse/internal/fleet"
	"github.com/lapse/lapse/internal/run/reopen"
	"github.com/lapse/lapse/internal/run/stream"
	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/locking"
	"github.com/lapse/lapse/orders"
)

const (
	// lease is how long a dead or frozen worker keeps its queue entries.
	lease = 5 * time.Second
	// lockLease is the same for its locks. A restarted lock node sits out this
	// long, which with a single Redis is how long nothing is cancelled.
	lockLease = 3 * time.Second
	// drainTimeout is how long work in hand may go on once a worker is told to stop.
	drainTimeout = 15 * time.Second
)

// Worker cancels overdue orders. Make one with [New], and run it once.
type Worker struct {
	cfg      Config
	ns       orders.Namespace
	log      *slog.Logger
	self     fleet.WorkerInfo
	fleet    *fleet.Fleet
	locker   *locking.Locker
	reopener reopen.Reopener
	meters   *meters
	tracer   trace.Tracer

	// rules starts with unpaid, whose store also serves the loops that all rules share.
	rules      []*rule
	unpaid     *rule
	webhooks   []*webhook
	safeguards []store.Safeguard
	background turnstile
	tests      sync.WaitGroup

	clock      clock
	distance   distance
	skew       atomic.Int64 // how far that is ahead of Redis's, in nanoseconds
	health     health
	view       atomic.Pointer[view]
	refusal    atomic.Pointer[error]
	running    atomic.Bool
	fleetSize  atomic.Int64
	lastWarned sync.Map // what went wrong → when it was last logged

	// mismatched is true while Redis and the database may not belong together, so that
	// nothing is to pass between them. writable is true while the database alone
	// is known to be fit for events, and submitted once one has come without the stream.
	mismatched, writable, submitted atomic.Bool
	events, outcomes                *fleet.WriteCounter

	budget    atomic.Pointer[fleet.Budget]
	allowance allowance

	unsent, behind signal // wake the relays
	worked         signal // asks for a checkpoint
	undelivered    signal // wakes the webhooks
	// bulky is true from a large batch until a relay has offered it to the webhooks.
	bulky atomic.Bool

	// Only refresh touches these. recovered is the last epoch that this worker began.
	claimed, joined, databaseBehind bool
	recovered                       string
	databaseQuiet, redisQuiet       quiet

	// stopping ends when the worker should start nothing new, and working when
	// it should drop what it has in hand.
	stopping, working context.Context
	stop, abort       context.CancelFunc

	submissions stream.Batcher[submission, store.Record]
	refreshes   stream.Batcher[struct{}, struct{}]
	barriers    stream.Batcher[struct{}, struct{}]

	measurements stream.Batcher[struct{}, struct{}]
}

// New returns a worker. It contacts no server, and leaves nothing to close.
func New(cfg Config) (*Worker, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	main := store.Of(cfg.Store)
	w := &Worker{cfg: cfg, ns: main.Info().Namespace, log: cfg.Logger, background: make(turnstile, 1)}
	w.unsent, w.behind, w.worked, w.undelivered = make(signal, 1), make(signal, 1), make(signal, 1), make(signal, 1)
	w.safeguards = main.Info().WorkerSafeguards(cfg.Confirm != nil, cfg.Retention.History)
	w.view.Store(new(view))
	w.tracer = otel.Tracer(instrumentation)
	w.self = fleet.NewWorkerInfo(cfg.MaxRate, cfg.LockNodes)
	w.stopping, w.stop = context.WithCancel(context.Background())
	w.working, w.abort = context.WithCancel(context.Background())
	w.submissions = stream.Batcher[submission, store.Record]{Size: 1000, Lanes: 2, Flush: w.recordSubmissions}
	w.refreshes = shared(w.refresh)
	w.barriers = shared(w.awaitIntake)
	w.measurements = shared(w.fitStreams)
	w.budget.Store(new(fleet.BudgetOn(nil, cfg.RedisMemory)))
	w.health.set(&w.health.servers, errStarting)

	if w.fleet, err = fleet.New(cfg.Redis, w.ns, w.clock.now); err != nil {
		return nil, err
	}
	w.unpaid = w.newRule(main)
	w.rules = []*rule{w.unpaid}
	for _, s := range main.Rules() {
		w.rules = append(w.rules, w.newRule(s))
	}
	if w.webhooks, err = w.newWebhooks(); err != nil {
		return nil, err
	}
	w.fleet.Group.Lossless = w.unpaid.info.Ledger
	w.events = w.fleet.WriteCounter(w.ns.Events(), w.self.Name)
	w.outcomes = w.fleet.WriteCounter(w.ns.Outcomes(), w.self.Name)
	// A locker runs goroutines, so this one only shows that Run will be able to make its own.
	locker, err := w.newLocker()
	if err != nil {
		return nil, err
	}
	w.meters, err = newMeters()
	return w, errors.Join(err, locker.Close())
}

func (w *Worker) newLocker() (*locking.Locker, error) {
	return locking.New(locking.Config{Nodes: w.cfg.LockNodes, Lease: lockLease, ProbePrefix: w.ns.Lock(""), MajorityFirst: true})
}

// Run works until ctx ends. It then finishes and announces what it has in hand,
// releases its locks, and returns nil. It waits out any outage, so an error means
// that the servers are set up in a way that it refuses to run on.
func (w *Worker) Run(ctx context.Context) (err error) {
	if w.locker, err = w.newLocker(); err != nil {
		return err
	}
	w.reopener = reopen.Reopener{Store: w.unpaid.store, Locker: w.locker, Queue: w.unpaid.Queue}.Sharing(w.working)
	w.running.Store(true)
	defer w.close()
	defer context.AfterFunc(ctx, w.stop)()
	if err := w.preflight(w.stopping); err != nil || w.stopping.Err() != nil {
		return errors.Join(err, w.refused())
	}
	w.log.Info("worker started", "worker", w.self.Name, "namespace", w.ns, "ledger", w.unpaid.info.Ledger)

	w.warnThrottled(w.stopping, "ask for a sweep", w.runJobs(w.stopping)) // since its mapping may be new

	// The first group makes work for the second, which therefore outlasts it.
	var taking, supporting sync.WaitGroup
	var intakeErr, lockErr, guardErr error
	support, endSupport := context.WithCancel(w.working)
	defer endSupport()
	taking.Go(func() { intakeErr = w.intake(); w.stop() })
	taking.Go(w.seekApproval)
	for _, r := range w.rules {
		r.start(&taking)
	}
	taking.Go(func() { w.unpaid.runPeriodic(w.fleet.Cleanup, min(w.cfg.SweepEvery, time.Minute), w.cleanUp) })
	taking.Go(func() { lockErr = w.watchLocks(); w.stop() })
	supporting.Go(func() { w.relay(support, w.unsent) })
	supporting.Go(func() { w.relay(support, w.behind) })
	supporting.Go(func() { w.restock(support) })
	taking.Go(w.deliver)
	supporting.Go(func() { w.heartbeat(support) })
	supporting.Go(func() { w.checkpoints(support) })
	supporting.Go(func() { w.watchMemory(support) })
	if w.cfg.Cutover != nil {
		supporting.Go(func() { guardErr = w.holdCutover(support); w.stop() })
	}

	<-w.stopping.Done()
	defer time.AfterFunc(drainTimeout, w.abort).Stop()
	taking.Wait()
	endSupport()
	supporting.Wait()
	w.log.Info("worker stopped", "worker", w.self.Name)
	return errors.Join(intakeErr, lockErr, guardErr, w.refused())
}

// refuse stops the worker, and has Run return why.
func (w *Worker) refuse(reason error) {
	w.refusal.CompareAndSwap(nil, &reason)
	w.stop()
}

func (w *Worker) refused() error {
	if reason := w.refusal.Load(); reason != nil {
		return *reason
	}
	return nil
}

func (w *Worker) close() {
	w.stop()
	w.abort()
	_ = w.locker.Close()
	_ = w.fleet.Close()
}
