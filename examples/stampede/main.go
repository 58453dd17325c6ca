// Stampede shows 1,000 readers of a missing or expired cache entry causing one
// load, not 1,000.
package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/lapse/lapse/examples/internal/connect"
)

const readers = 1000

type cache struct {
	connect.Env
	loads atomic.Int64
}

// load stands for a slow query.
func (c *cache) load() string {
	time.Sleep(100 * time.Millisecond)
	return fmt.Sprint("edition ", c.loads.Add(1))
}

func (c *cache) get(ctx context.Context, key string) (value string, err error) {
	if value, err := c.Redis.Get(ctx, key).Result(); !errors.Is(err, redis.Nil) {
		return value, err
	}
	held, err := c.Locker.Lock(ctx, key+":lock")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, held.Unlock(ctx)) }()

	// Whoever had the lock before has probably filled the entry.
	if value, err := c.Redis.Get(held.Context(), key).Result(); !errors.Is(err, redis.Nil) {
		return value, err
	}
	value = c.load()
	return value, c.Redis.Set(held.Context(), key, value, time.Minute).Err()
}

func run(ctx context.Context, env connect.Env) error {
	c := &cache{Env: env}
	for round, state := range []string{"a missing", "an expired"} {
		before, want := c.loads.Load(), fmt.Sprint("edition ", round+1)
		var crowd errgroup.Group
		for range readers {
			crowd.Go(func() error {
				value, err := c.get(ctx, env.Name)
				if err == nil && value != want {
					return fmt.Errorf("a reader got %q, not %q", value, want)
				}
				return err
			})
		}
		if err := crowd.Wait(); err != nil {
			return err
		}
		loads := c.loads.Load() - before
		fmt.Printf("%d readers of %s entry caused %d load\n", readers, state, loads)
		if loads != 1 {
			return errors.New("expected exactly one load")
		}
		if err := env.Redis.Expire(ctx, env.Name, 0).Err(); err != nil {
			return err
		}
	}
	return nil
}

func main() { connect.Main(run) }
