package consumer

import (
	_ "embed"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lapse/lapse/internal/stream"
	"github.com/lapse/lapse/orders"
)

var (
	//go:embed rate.lua
	rateLua    string
	rateScript = redis.NewScript(rateLua)
)

// awaitRate waits until MaxRate allows n more cancellations, and reports
// whether to go ahead.
func (w *Worker) awaitRate(n int) bool {
	wait, err := w.book(n)
	w.complain(w.working, "apply the rate cap", err)
	return err == nil && (wait == 0 || stream.Sleep(w.stopping, wait))
}

// refundRate gives back the share of the orders that were not cancelled after all.
func (w *Worker) refundRate(booked []*orders.Verdict) {
	spared := 0
	for _, v := range booked {
		if v.Standing != orders.Cancelled {
			spared++
		}
	}
	_, _ = w.book(-spared) // a lost refund only errs on the slow side
}

func (w *Worker) book(n int) (wait time.Duration, err error) {
	if n == 0 {
		return 0, nil
	}
	micros, err := rateScript.Run(w.working, w.cfg.Redis, []string{w.terms.Namespace.Rate()}, int64(float64(n)*1e6/w.cfg.MaxRate)).Int64()
	return time.Duration(micros) * time.Microsecond, err
}
