// Flashsale sells 100 items to 10,000 customers in three ways, none of which
// oversells: under a lock, with WATCH, and with a version column in PostgreSQL.
package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/lapse/lapse/examples/internal/connect"
	"github.com/lapse/lapse/locking"
)

const (
	customers = 10_000
	items     = 100
	atOnce    = 200
	// A customer loses a race only to a sale, so this many attempts always suffice.
	attempts = items + 1
)

var errSoldOut = errors.New("sold out")

type shop struct {
	connect.Env
	db *pgxpool.Pool
}

// buyLocked reads and writes in two steps; the lock keeps others out between them.
func (s shop) buyLocked(ctx context.Context) (err error) {
	held, err := s.Locker.Lock(ctx, s.Name+":lock")
	if err != nil {
		return err
	}
	defer func() {
		if unlockErr := held.Unlock(ctx); unlockErr != nil {
			err = unlockErr
		}
	}()
	return takeOne(held.Context(), s.Redis, s.Redis, s.Name)
}

// buyWatched takes no lock, and starts again if the stock changed meanwhile.
func (s shop) buyWatched(ctx context.Context) error {
	return locking.Optimistic(ctx, s.Redis, []string{s.Name}, attempts, func(tx *redis.Tx, pipe redis.Pipeliner) error {
		return takeOne(ctx, tx, pipe, s.Name)
	})
}

func takeOne(ctx context.Context, read, write redis.StringCmdable, key string) error {
	stock, err := read.Get(ctx, key).Int()
	if err != nil {
		return err
	}
	if stock == 0 {
		return errSoldOut
	}
	return write.Set(ctx, key, stock-1, time.Hour).Err()
}

// buyVersioned is the same idea in SQL: the update misses if the version moved.
func (s shop) buyVersioned(ctx context.Context) error {
	for range attempts {
		var stock, version int
		if err := s.db.QueryRow(ctx, "SELECT stock, version FROM "+s.Name).Scan(&stock, &version); err != nil {
			return err
		}
		if stock == 0 {
			return errSoldOut
		}
		tag, err := s.db.Exec(ctx, "UPDATE "+s.Name+" SET stock = $1, version = version + 1 WHERE version = $2", stock-1, version)
		if err != nil || tag.RowsAffected() == 1 {
			return err
		}
	}
	return errors.New("the version kept changing")
}

func sale(ctx context.Context, way string, buy func(context.Context) error) error {
	var sold atomic.Int64
	crowd, ctx := errgroup.WithContext(ctx)
	crowd.SetLimit(atOnce)
	began := time.Now()
	for range customers {
		crowd.Go(func() error {
			err := buy(ctx)
			if err == nil {
				sold.Add(1)
			} else if !errors.Is(err, errSoldOut) {
				return fmt.Errorf("%s: %w", way, err)
			}
			return nil
		})
	}
	if err := crowd.Wait(); err != nil {
		return err
	}
	fmt.Printf("%-15s sold %d of %d items to %d customers in %s\n", way, sold.Load(), items, customers, time.Since(began).Round(time.Millisecond))
	if sold.Load() != items {
		return fmt.Errorf("%s sold %d items, not %d", way, sold.Load(), items)
	}
	return nil
}

func run(ctx context.Context, env connect.Env) error {
	db, err := connect.Postgres(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Exec(ctx, fmt.Sprintf("CREATE TABLE %s AS SELECT %d AS stock, 0 AS version", env.Name, items)); err != nil {
		return err
	}
	defer func() { _, _ = db.Exec(context.WithoutCancel(ctx), "DROP TABLE "+env.Name) }()
	defer env.Redis.Del(ctx, env.Name)

	s := shop{Env: env, db: db}
	for _, way := range []struct {
		name string
		buy  func(context.Context) error
	}{{"lock", s.buyLocked}, {"WATCH", s.buyWatched}, {"version column", s.buyVersioned}} {
		if err := env.Redis.Set(ctx, env.Name, items, time.Hour).Err(); err != nil {
			return err
		}
		if err := sale(ctx, way.name, way.buy); err != nil {
			return err
		}
	}
	return nil
}

func main() { connect.Main(run) }
