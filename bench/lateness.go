package main

import (
	"fmt"
	"slices"
	"time"
)

const steadySeconds = 5

// steady loads orders that come due at an even rate, starting after lead.
func (r *rig) steady(perSecond int, prepare func()) []order {
	all := r.load(job{orders: steadySeconds * perSecond})
	r.exec("UPDATE orders SET due = now() + INTERVAL '1' DAY")
	prepare()
	first := r.in(2*time.Second + time.Duration(len(all))*40*time.Microsecond)
	step := time.Second / time.Duration(perSecond)
	for i := range all {
		all[i].at = first.Add(time.Duration(i) * step)
	}
	r.exec(r.either("UPDATE orders SET due = $1::timestamptz + (id - 1) * $2::bigint * interval '1 microsecond'",
		"UPDATE orders SET due = ? + INTERVAL (id - 1) * ? MICROSECOND"), first, step.Microseconds())
	r.exec(r.either("VACUUM ANALYZE orders", "ANALYZE TABLE orders"))
	return all
}

// recordLateness goes by the time at which each row was cancelled.
func (r *rig) recordLateness() {
	all := int(r.cancelled())
	for _, percent := range []int{50, 99} {
		r.record(fmt.Sprintf("p%d ms", percent), r.number(fmt.Sprintf(
			"SELECT %s AS late FROM orders ORDER BY late LIMIT 1 OFFSET %d", r.between("due", "closed_at"), (all*percent-1)/100)))
	}
	r.record("early", r.number("SELECT count(*) FROM orders WHERE closed_at < due"))
}

func latenessOfLapse(perSecond int) func(*rig) {
	return func(r *rig) {
		all := r.steady(perSecond, func() { r.deploy(deployment{config: r.mapping(0)}) })
		r.awaitLateness(all)
	}
}

func (r *rig) awaitLateness(all []order) {
	r.queue(all)
	r.awaitAnnounced(len(all), 200*time.Millisecond)
	announced := r.auditLapse(len(all))
	slices.Sort(announced)
	r.record("announced p99 ms", announced[len(announced)*99/100])
	r.recordLateness()
}

func latenessOfPeer(perSecond int, p peer) func(*rig) {
	return func(r *rig) {
		all := r.steady(perSecond, func() {})
		stop := p(r, all)()
		time.Sleep(time.Until(all[len(all)-1].at))
		r.await("the peer is done", 200*time.Millisecond, func() bool { return int(r.cancelled()) == len(all) })
		stop()
		r.audit(r.number("SELECT count(*) FROM outbox"))
		r.recordLateness()
	}
}
