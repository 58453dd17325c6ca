package delayqueue

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// pollEvery bounds the delay when a wake-up message is lost.
const pollEvery = time.Second

// alarm knows when each shard next needs a look, so that takers sleep until
// then. It learns from each take's reply, and from the messages that the
// scripts publish when a shard's head moves up.
type alarm struct {
	rdb     redis.UniversalClient
	channel string

	listen   sync.Once
	closed   context.Context
	stop     context.CancelFunc
	listener sync.WaitGroup

	mu      sync.Mutex
	next    []int64       // per shard, in Unix milliseconds
	changed chan struct{} // closed and replaced when a time moves up
}

func newAlarm(rdb redis.UniversalClient, channel string, shards int) *alarm {
	a := &alarm{rdb: rdb, channel: channel, next: make([]int64, shards), changed: make(chan struct{})}
	a.closed, a.stop = context.WithCancel(context.Background())
	return a
}

// wait returns the shard that has been due the longest, and postpones its next
// look to the next poll. The caller's look then reports the real time to set.
func (a *alarm) wait(ctx context.Context, clock func() time.Time) (shard int, err error) {
	a.listen.Do(func() { a.listener.Go(a.receive) })
	for ctx.Err() == nil && a.closed.Err() == nil {
		now := clock()
		poll := now.Add(pollEvery).UnixMilli()

		a.mu.Lock()
		shard = slices.Index(a.next, slices.Min(a.next))
		due, changed := a.next[shard], a.changed
		// A time beyond the next poll means that the clock was set back.
		ready := due <= now.UnixMilli() || due > poll+1
		if ready {
			a.next[shard] = poll
		}
		a.mu.Unlock()
		if ready {
			return shard, nil
		}

		select {
		case <-time.After(time.UnixMilli(due).Sub(now)):
		case <-changed:
		case <-ctx.Done():
		case <-a.closed.Done():
		}
	}
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	return 0, ErrClosed
}

// set moves a shard's next look up to due.
func (a *alarm) set(shard int, due int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if shard >= 0 && shard < len(a.next) && due < a.next[shard] {
		a.next[shard] = due
		close(a.changed)
		a.changed = make(chan struct{})
	}
}

func (a *alarm) receive() {
	sub := a.rdb.Subscribe(a.closed, a.channel)
	messages := sub.ChannelWithSubscriptions()
	context.AfterFunc(a.closed, func() { _ = sub.Close() })
	for message := range messages {
		switch message := message.(type) {
		case *redis.Subscription: // connected anew, so messages may have been missed
			for shard := range a.next {
				a.set(shard, 0)
			}
		case *redis.Message:
			var shard int
			var due int64
			if _, err := fmt.Sscan(message.Payload, &shard, &due); err == nil {
				a.set(shard, due)
			}
		}
	}
}

func (a *alarm) close() error {
	a.stop()
	a.listen.Do(func() {})
	a.listener.Wait()
	return nil
}
