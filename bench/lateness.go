package main

import (
	"slices"
	"time"
)

const steadySeconds = 5

// steady loads orders that come due at an even rate, starting after lead.
func (r *rig) steady(perSecond int, prepare func()) []order {
	all := r.load(job{orders: steadySeconds * perSecond})
	r.exec("UPDATE orders SET due = now() + interval '1 day'")
	prepare()
	first := time.Now().Add(2*time.Second + time.Duration(len(all))*40*time.Microsecond).Truncate(time.Microsecond)
	step := time.Second / time.Duration(perSecond)
	for i := range all {
		all[i].at = first.Add(time.Duration(i) * step)
	}
	r.exec("UPDATE orders SET due = $1::timestamptz + (id - 1) * $2::interval", first, step)
	r.exec("VACUUM ANALYZE orders")
	return all
}

// recordLateness goes by the time at which each row was cancelled.
func (r *rig) recordLateness() {
	const late = "1000 * extract(epoch FROM closed_at - due)"
	r.record("p50 ms", r.number("SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY "+late+") FROM orders"))
	r.record("p99 ms", r.number("SELECT percentile_disc(0.99) WITHIN GROUP (ORDER BY "+late+") FROM orders"))
	r.record("early", r.number("SELECT count(*) FROM orders WHERE closed_at < due"))
}

func latenessOfLapse(perSecond int) func(*rig) {
	return func(r *rig) {
		all := r.steady(perSecond, func() { r.deploy(deployment{config: job{}.mapping(0)}) })
		r.queue(all)
		r.awaitAnnounced(len(all), 200*time.Millisecond)
		announced := r.auditLapse(len(all))
		slices.Sort(announced)
		r.record("announced p99 ms", announced[len(announced)*99/100])
		r.recordLateness()
	}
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
