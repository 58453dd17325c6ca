package consumer

import (
	_ "embed"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lapse/lapse/internal/stream"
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

// refundRate gives back the share of orders that were not cancelled. Most due
// orders have been paid, and those should not count against the cap.
func (w *Worker) refundRate(n int) {
	_, _ = w.book(-n) // a lost refund only errs on the slow side
}

func (w *Worker) book(n int) (wait time.Duration, err error) {
	if w.cfg.MaxRate == 0 || n == 0 {
		return 0, nil
	}
	micros, err := rateScript.Run(w.working, w.cfg.Redis, []string{w.terms.Namespace.Rate()}, int64(float64(n)*1e6/w.cfg.MaxRate)).Int64()
	return time.Duration(micros) * time.Microsecond, err
}
