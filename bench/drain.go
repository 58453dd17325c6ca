package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/lapse/lapse/internal/fleet"
	"github.com/lapse/lapse/internal/setup/devstack"
	"github.com/lapse/lapse/orders"
)

// A peer would need minutes for some backlogs, so its rate is taken over this long.
const peerTime = 4 * time.Second

// drainPeer counts from a peer's first cancellation to its last, which leaves
// out its start-up and its own bookkeeping.
func drainPeer(j job, p peer) func(*rig) {
	return func(r *rig) {
		start := p(r, r.load(j))
		r.checkpoint()
		stop, began := start(), time.Now()
		r.await("the peer is done", 100*time.Millisecond, func() bool {
			return time.Since(began) > peerTime || r.number("SELECT last_value FROM outbox_seq_seq") >= float64(j.overdue())
		})
		stop()
		r.await("its last statements end", 10*time.Millisecond, func() bool {
			return r.number("SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND backend_type = 'client backend'") == 1
		})
		r.audit(r.number("SELECT count(*) FROM outbox"))
		r.record("orders/s", r.number("SELECT count(*) / extract(epoch FROM max(closed_at) - min(closed_at)) FROM orders WHERE status = 'cancelled'"))
	}
}

// drainLapse counts from the moment that the orders come due to the last announcement.
func drainLapse(j job, d deployment) func(*rig) {
	return func(r *rig) {
		workers, due := r.backlog(j, d)
		time.Sleep(time.Until(due) - 20*time.Millisecond)
		pids := map[string][]int{"queue Redis": {r.stack.Queue.PID()}}
		if r.my != nil {
			pids["database"] = []int{r.stack.MySQL.PID()}
		} else {
			pids["database"] = []int{r.stack.Postgres.PID()}
		}
		for _, node := range r.stack.Locks {
			pids["lock nodes"] = append(pids["lock nodes"], node.PID())
		}
		for _, worker := range workers {
			pids["workers"] = append(pids["workers"], worker.PID())
		}
		before := cpuOf(pids)
		took := r.awaitAnnounced(j.overdue(), 4*time.Millisecond).Sub(due)
		for part, used := range cpuOf(pids) {
			r.record(part+" µs", float64((used-before[part]).Microseconds())/float64(j.orders))
		}
		r.record("orders/s", float64(j.overdue())/took.Seconds())
		r.record("MiB", peakMiB(workers[0].PID()))
		r.record("unsent ms", r.number("SELECT max("+r.between("at", "sent_at")+") FROM "+r.own("history")))
		r.auditLapse(j.overdue())
	}
}

// backlog starts workers, and queues all of the job's orders for one moment that is yet to come.
func (r *rig) backlog(j job, d deployment) ([]*devstack.Worker, time.Time) {
	all := r.load(j)
	r.checkpoint()
	var stored time.Time
	check(r.row("SELECT due FROM orders WHERE status = 'pending' LIMIT 1").Scan(&stored))
	// Workers start and sweep, and then the events are queued.
	due := r.in(4*time.Second + time.Duration(len(all))*(leadPerOrder(d)+15*time.Microsecond)).Truncate(time.Millisecond)
	d.config += r.mapping(due.Sub(stored))
	workers := r.deploy(d)
	r.queueFor(all, due)
	return workers, due
}

// queueFor queues the orders for one moment.
func (r *rig) queueFor(all []order, due time.Time) {
	for i := range all {
		all[i].at = due
	}
	r.queue(all)
}

// drainSwept has no events, so its time includes finding and queueing the orders.
func drainSwept(j job) func(*rig) {
	return func(r *rig) {
		r.load(j)
		_, _, took := r.sweepAll(j.mapping(0))
		r.record("orders/s", float64(j.orders)/took.Seconds())
		r.auditLapse(j.orders)
	}
}

// sweepAll starts a worker on the loaded job, and returns how long it took from its first sweep to announcing every order.
func (r *rig) sweepAll(mapping string) (devstack.Lapse, *devstack.Worker, time.Duration) {
	lapse := r.migrate(deployment{config: "[orders]\nsince = 2000-01-01T00:00:00Z\n" + mapping})
	r.checkpoint()
	var identity string // a worker would wait a second before it claimed Redis
	check(r.db.QueryRow(r.ctx, "SELECT identity::text FROM lapse.settings").Scan(&identity))
	check(r.rdb.HSet(r.ctx, fleet.Keys{Namespace: ns}.Owner(), "database", identity).Err())
	worker := r.startWorker(lapse)
	end := r.awaitAnnounced(r.job.orders, 4*time.Millisecond)
	r.await("the sweeps are over", 20*time.Millisecond, func() bool { return r.number("SELECT count(*) FROM lapse.rules WHERE swept_at IS NULL") == 0 })
	var start time.Time
	check(r.row("SELECT min(swept_at - sweep_took) FROM lapse.rules").Scan(&start))
	return lapse, worker, end.Sub(start)
}

// drainLedger has no shop's tables, and so no stock to give back.
func drainLedger(n int) func(*rig) {
	return func(r *rig) {
		r.deploy(deployment{})
		all := waiting(n)
		due := r.in(500*time.Millisecond + time.Duration(n)*40*time.Microsecond)
		r.queueFor(all, due)
		time.Sleep(time.Until(due))
		r.record("orders/s", float64(n)/r.awaitAnnounced(n, 4*time.Millisecond).Sub(due).Seconds())
		r.auditAnnounced(n)
		r.expectRows(r.number("SELECT count(*) FROM lapse.ledger WHERE status = 'cancelled'"), all)
	}
}

// leadPerOrder is the time allowed for publishing and queueing an order.
func leadPerOrder(d deployment) time.Duration {
	if len(d.env) > 0 { // tracing
		return 70 * time.Microsecond
	}
	return 35 * time.Microsecond
}

func cpuOf(parts map[string][]int) map[string]time.Duration {
	used := map[string]time.Duration{}
	for part, pids := range parts {
		for _, pid := range pids {
			used[part] += cpu(pid)
		}
	}
	return used
}

func (r *rig) serve(handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	r.later(server.Close)
	return server.URL
}

// drainTraced sends that share of the traces to a collector that discards them.
func drainTraced(j job, share string) func(*rig) {
	return func(r *rig) {
		collector := r.serve(func(_ http.ResponseWriter, request *http.Request) { _, _ = io.Copy(io.Discard, request.Body) })
		drainLapse(j, deployment{env: []string{
			"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector, "OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=" + share,
		}})(r)
	}
}

// drainConfirmed asks a hook that answers "cancel" after 50 ms.
func drainConfirmed(j job) func(*rig) {
	return func(r *rig) {
		hook := r.serve(func(w http.ResponseWriter, request *http.Request) {
			var body struct {
				Orders []struct {
					OrderID  string          `json:"order_id"`
					Decision orders.Decision `json:"decision"`
				} `json:"orders"`
			}
			_ = json.NewDecoder(request.Body).Decode(&body)
			for i := range body.Orders {
				body.Orders[i].Decision = orders.DecideCancel
			}
			time.Sleep(50 * time.Millisecond)
			_ = json.NewEncoder(w).Encode(body)
		})
		drainLapse(j, deployment{config: "[confirm]\nurl = '" + hook + "'\nsecret = 'whsec_YmVuY2htYXJr'\n"})(r)
	}
}
