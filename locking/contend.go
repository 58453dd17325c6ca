package locking

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	// maxBackoff caps the pause when no unlock can be counted on to end it.
	maxBackoff = 200 * time.Millisecond
	// maxSleep caps the cost of a lock that vanishes unannounced, as by DEL.
	maxSleep = 5 * time.Second
)

// contend attempts until it has the keys or wait ends, and then returns why the
// last attempt failed.
func (l *Locker) contend(ctx, wait context.Context, req request) (*claim, error) {
	var last error
	for failures := 0; ; failures++ {
		c, refused, err := l.attempt(ctx, req)
		switch {
		case c != nil:
			return c, nil
		case err == nil:
			last = ErrTaken
		case errors.Is(err, ErrNoQuorum):
			last = err
		case ctx.Err() != nil && last != nil:
			return nil, last
		default:
			return nil, err
		}
		if wait.Err() == nil && len(refused) > 0 && l.awaitFree(wait, refused[0]) {
			failures = -1
		} else {
			// An outage, or rivals that split the vote and must not meet again.
			l.sleep(wait, backoff(failures), nil)
		}
		if wait.Err() != nil {
			return nil, last
		}
	}
}

// awaitFree returns when an attempt on the key is worth making, and reports
// whether it had to wait for that. It only reads: a waiter that kept taking and
// releasing a free minority of the nodes would wake itself for ever.
func (l *Locker) awaitFree(wait context.Context, key string) (waited bool) {
	woken, stop := l.wakeups.watch(key)
	defer stop()
	for {
		t, err := l.ask(wait, operation{op: opInspect, keys: []string{key}})
		if err != nil || t.allCarried() {
			return waited
		}
		pause := maxBackoff
		if t.anyDenied() && l.wakeups.working.Load() {
			pause = maxSleep
		}
		if ttl := holderOf(t).TTL; ttl >= 0 {
			pause = min(pause, ttl+time.Millisecond)
		}
		waited = true
		l.sleep(wait, pause, woken)
	}
}

func (l *Locker) sleep(ctx context.Context, d time.Duration, woken <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-woken:
	case <-ctx.Done():
	case <-l.closing:
	}
}

// backoff is a random pause whose range doubles with each failure.
func backoff(failures int) time.Duration {
	return rand.N(min(time.Millisecond<<min(failures, 16), maxBackoff))
}
