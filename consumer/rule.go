package consumer

import (
	"cmp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/lapse/lapse/internal/fleet"
	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/orders"
)

// rule is a worker's part in one timeout: that of unpaid orders, or one of the config's
// rules. Each has its own store, queue and loops, on the worker's connections.
type rule struct {
	*Worker
	fleet.Rule
	store *store.Store
	info  store.Info
	// Only unpaid orders have a confirm hook and a cap on their rate.
	confirmer Confirmer
	maxRate   float64

	state atomic.Pointer[store.RuleState]
	own   ruleHealth
	// testing is true while the brake's test of the mapping is under way.
	paused, testing atomic.Bool
	needlessLooks   needlessLooks
	stalls          stalls
	hook            breaker

	retryDue  signal // wakes the retry loop
	laneFreed signal // one of the worker's batches has left its lane
	recheck   signal // asks for a check of the mapping
}

func (w *Worker) newRule(s *store.Store) *rule {
	r := &rule{Worker: w, store: s, info: s.Info(), retryDue: make(signal, 1), laneFreed: make(signal, 1), recheck: make(signal, 1)}
	r.Rule, r.own.mapping = w.fleet.RuleNamed(r.info.Rule), errTesting
	r.state.Store(new(store.RuleState))
	if r.info.Rule == "" {
		r.confirmer, r.maxRate = w.cfg.Confirm, w.cfg.MaxRate
	}
	return r
}

// start starts the rule's loops, which run until the worker stops.
func (r *rule) start(loops *sync.WaitGroup) {
	loops.Go(r.expire)
	loops.Go(r.retryLoop)
	loops.Go(func() { r.runPeriodic(r.Sweep, r.cfg.SweepEvery, r.sweep) })
	if !r.info.Ledger {
		loops.Go(r.watchMapping)
	}
}

// lockKey is the same for all rules on one table.
func (r *rule) lockKey(id orders.ID) string {
	if main := &r.unpaid.info; r.info.Table == main.Table && r.info.IDColumn == main.IDColumn {
		return r.ns.Lock(id)
	}
	return r.fleet.Keys.TableLock(r.info.Table, id)
}

// doing names an activity in the log, with the rule that it belongs to.
func (r *rule) doing(what string) string {
	if r.info.Rule == "" {
		return what
	}
	return strings.Replace(what, "cancel", "time out", 1) + " in the rule " + r.info.Rule
}

// stepName is what a trace calls the update.
func (r *rule) stepName() string { return cmp.Or(r.info.Rule, "cancel") }

// describe is the rule's part of the worker's report.
func (r *rule) describe() fleet.RuleInfo {
	info := fleet.RuleInfo{Mapping: r.info.Fingerprint, Stalled: r.stalls.longest(r.clock.now())}
	if problem := r.ready(); problem != nil {
		info.Problem = problem.Error()
	}
	return info
}

// observe takes in the rule's part of the shared state.
func (r *rule) observe(shared store.SharedState) error {
	state, err := r.store.RuleState(shared)
	if err != nil {
		return err
	}
	if r.paused.Swap(state.Paused) != state.Paused {
		r.log.Info("pause changed", "rule", cmp.Or(r.info.Rule, store.UnpaidRule), "paused", state.Paused)
	}
	if state.RetryDue {
		r.retryDue.raise()
	}
	if r.state.Swap(&state).Stopped && !state.Stopped && !state.Accepted { // Its stop was forgotten, not approved.
		r.health.set(&r.own.mapping, errTesting)
	}
	r.health.set(&r.own.approval, r.awaitedApproval(shared, state))
	return nil
}
