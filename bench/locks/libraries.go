package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/go-redsync/redsync/v4"
	redsyncredis "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"github.com/lapse/lapse/locking"
)

// library locks all the keys, calls inside, and unlocks them.
type library struct {
	cycle   func(ctx context.Context, keys []string, inside func()) error
	closers []io.Closer
}

func (l *library) close() {
	for _, c := range l.closers {
		_ = c.Close()
	}
}

// dial gives both libraries the same clients.
func (l *library) dial(urls []string) (clients []redis.UniversalClient, err error) {
	for _, url := range urls {
		client, err := locking.Dial(url + "?pool_size=64")
		if err != nil {
			return nil, err
		}
		clients, l.closers = append(clients, client), append(l.closers, client)
	}
	return clients, nil
}

func openLocking(urls []string) (*library, error) {
	l := &library{}
	clients, err := l.dial(urls)
	if err != nil {
		return nil, err
	}
	locker, err := locking.New(locking.Config{Nodes: clients})
	if err != nil {
		return nil, err
	}
	l.closers = append([]io.Closer{locker}, l.closers...)
	l.cycle = func(ctx context.Context, keys []string, inside func()) (err error) {
		var held *locking.Held
		if len(keys) == 1 {
			held, err = locker.Lock(ctx, keys[0])
		} else {
			held, err = locker.TryEach(ctx, keys...)
		}
		if err != nil {
			return err
		}
		if got := len(held.Keys()); got != len(keys) {
			return fmt.Errorf("got %d of %d free keys", got, len(keys))
		}
		inside()
		return held.Unlock(ctx)
	}
	return l, nil
}

// openRedsync keeps redsync's defaults, but lets a waiter try for ever.
func openRedsync(urls []string) (*library, error) {
	l := &library{}
	clients, err := l.dial(urls)
	if err != nil {
		return nil, err
	}
	var pools []redsyncredis.Pool
	for _, client := range clients {
		pools = append(pools, goredis.NewPool(client))
	}
	rs := redsync.New(pools...)
	l.cycle = func(ctx context.Context, keys []string, inside func()) (err error) {
		mutexes := make([]*redsync.Mutex, len(keys))
		for i, key := range keys {
			mutexes[i] = rs.NewMutex(key, redsync.WithTries(math.MaxInt))
			if err := mutexes[i].LockContext(ctx); err != nil {
				return err
			}
		}
		inside()
		for _, mutex := range mutexes {
			if ok, unlockErr := mutex.UnlockContext(ctx); !ok {
				err = errors.Join(err, unlockErr)
			}
		}
		return err
	}
	return l, nil
}
