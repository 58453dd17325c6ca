package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lapse/lapse/internal/fleet"
	"github.com/lapse/lapse/internal/setup/devstack"
	"github.com/lapse/lapse/orders"
	"github.com/lapse/lapse/producer"
)

const ns = orders.DefaultNamespace

// deployment is how Lapse is run. Its zero value is one worker with defaults.
type deployment struct {
	workers int
	config  string
	env     []string
	// rules are the names of the rules in config.
	rules []string
}

func (r *rig) migrate(d deployment) devstack.Lapse {
	l := devstack.Lapse{Program: r.program, Dir: must(os.MkdirTemp("", "lapse-bench-")), Env: append(r.stack.Env(), d.env...)}
	r.later(func() { _ = os.RemoveAll(l.Dir) })
	check(os.WriteFile(filepath.Join(l.Dir, "lapse.toml"), []byte(d.config), 0o600))
	must(l.Run("migrate"))
	if r.db != nil {
		r.exec("ANALYZE lapse.history, lapse.history_orders, lapse.ledger")
	}
	return l
}

func (r *rig) startWorker(l devstack.Lapse) *devstack.Worker {
	worker := must(l.StartWorker(r.ctx))
	r.later(worker.Kill)
	return worker
}

// deploy starts real worker processes, and lets their first sweep end.
func (r *rig) deploy(d deployment) (workers []*devstack.Worker) {
	l := r.migrate(d)
	for range max(d.workers, 1) {
		workers = append(workers, r.startWorker(l))
	}
	r.sweep(d.rules...)
	return workers
}

// sweep has the workers sweep now, for unpaid orders and for some rules.
func (r *rig) sweep(rules ...string) {
	r.exec("UPDATE " + r.own("rules") + " SET swept_at = NULL")
	for _, name := range append([]string{""}, rules...) {
		check(r.fleet().RuleNamed(name).Sweep.RunNow(r.ctx))
	}
	r.await("the sweep is over", 20*time.Millisecond, func() bool { return int(r.number("SELECT count(swept_at) FROM "+r.own("rules"))) == 1+len(rules) })
}

func (r *rig) fleet() *fleet.Fleet { return must(fleet.New(r.rdb, ns, time.Now)) }

func created(batch []order) []orders.Event {
	events := make([]orders.Event, len(batch))
	for i, o := range batch {
		events[i] = orders.Created(orders.ID(o.id), o.at)
	}
	return events
}

func (r *rig) publish(all []order) {
	p := producer.New(r.rdb, ns)
	for batch := range slices.Chunk(all, 1000) {
		check(p.Publish(r.ctx, created(batch)...))
	}
}

func (r *rig) awaitIntake() time.Time {
	fleet := r.fleet()
	return r.await("the events are taken in", 5*time.Millisecond, func() bool { return must(fleet.Backlog(r.ctx)) == 0 })
}

var errTooSlow = errors.New("the orders came due before all were queued; is the machine busy?")

// in is a moment that leaves time to prepare a trial, where a fast machine would need d.
func (r *rig) in(d time.Duration) time.Time {
	return time.Now().Add(time.Duration(r.slowness * float64(d))).Truncate(time.Microsecond)
}

// queue publishes the orders, and fails if the first is due before all are queued.
func (r *rig) queue(all []order) {
	r.publish(all)
	if r.awaitIntake().After(all[0].at) {
		check(errTooSlow)
	}
}

func (r *rig) awaitAnnounced(n int, every time.Duration) time.Time {
	return r.await("all are announced", every, func() bool { return must(r.rdb.XLen(r.ctx, ns.Outcomes()).Result()) >= int64(n) })
}

// auditLapse checks the shop's books, and then the announcements.
func (r *rig) auditLapse(n int) (lateness []float64) {
	r.audit(r.number("SELECT sum(size) FROM " + r.own("history")))
	return r.auditAnnounced(n)
}

// expectHistory fails unless history has n outcomes of a type.
func (r *rig) expectHistory(kind string, n int) {
	r.expect(kind+" in history", r.number("SELECT coalesce(sum(size), 0) FROM lapse.history WHERE type = $1", kind), n)
}

// auditAnnounced checks that each of n orders was announced once, and none
// cancelled early. It returns how late each announcement reached the stream, in ms.
func (r *rig) auditAnnounced(n int) (lateness []float64) { return r.auditAnnouncedAhead(n, 0) }

// auditAnnouncedAhead is auditAnnounced for outcomes that are due a lead before their deadlines.
func (r *rig) auditAnnouncedAhead(n int, lead time.Duration) (lateness []float64) {
	seen := make(map[orders.ID]bool, n)
	for from := "-"; ; {
		entries := must(r.rdb.XRangeN(r.ctx, ns.Outcomes(), from, "+", 10_000).Result())
		if len(entries) == 0 {
			break
		}
		for _, entry := range entries {
			var outcome orders.Outcome
			check(json.Unmarshal([]byte(entry.Values["payload"].(string)), &outcome))
			due := outcome.Deadline.Add(-lead)
			if seen[outcome.OrderID] || outcome.At.Before(due) {
				check(fmt.Errorf("order %s was announced twice, or early", outcome.OrderID))
			}
			seen[outcome.OrderID] = true
			ms, _, _ := strings.Cut(entry.ID, "-")
			added := time.UnixMilli(must(strconv.ParseInt(ms, 10, 64)) + 1)
			lateness = append(lateness, milliseconds(added.Sub(due)))
		}
		from = "(" + entries[len(entries)-1].ID
	}
	if len(seen) != n {
		check(fmt.Errorf("%d of %d orders were announced", len(seen), n))
	}
	return lateness
}
