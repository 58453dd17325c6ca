// Package connect is what the lock examples share: reading the LAPSE_* URL
// variables, and exiting 1 on failure.
package connect

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/lapse/lapse/locking"
)

// Env is an example's connections.
type Env struct {
	Redis  redis.UniversalClient // LAPSE_REDIS_URL
	Locker *locking.Locker       // LAPSE_REDIS_LOCK_URLS, or else LAPSE_REDIS_URL
	// Name is unique to this run. Keys and tables that start with it touch
	// nothing else on the servers.
	Name string
}

// Main connects, and runs an example.
func Main(example func(context.Context, Env) error) {
	if err := run(example); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(example func(context.Context, Env) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	url := os.Getenv("LAPSE_REDIS_URL")
	if url == "" {
		return errors.New("set LAPSE_REDIS_URL, for example to redis://localhost:6379")
	}
	opts, err := locking.ParseURL(url)
	if err != nil {
		return fmt.Errorf("LAPSE_REDIS_URL: %w", err)
	}
	rdb := redis.NewUniversalClient(opts)
	defer rdb.Close()

	var nodes []redis.UniversalClient
	for url := range strings.SplitSeq(cmp.Or(os.Getenv("LAPSE_REDIS_LOCK_URLS"), url), ",") {
		node, err := locking.Dial(url)
		if err != nil {
			return fmt.Errorf("LAPSE_REDIS_LOCK_URLS: %w", err)
		}
		defer node.Close()
		nodes = append(nodes, node)
	}
	locker, err := locking.New(locking.Config{Nodes: nodes})
	if err != nil {
		return err
	}
	defer locker.Close()
	// Lock would wait for the nodes to come up.
	if _, err := locker.Health(ctx); err != nil {
		return err
	}
	return example(ctx, Env{Redis: rdb, Locker: locker, Name: "example_" + strings.ToLower(rand.Text()[:10])})
}

// Postgres connects to LAPSE_POSTGRES_URL.
func Postgres(ctx context.Context) (*pgxpool.Pool, error) {
	url := os.Getenv("LAPSE_POSTGRES_URL")
	if url == "" {
		return nil, errors.New("set LAPSE_POSTGRES_URL, for example to postgres://localhost/postgres")
	}
	return pgxpool.New(ctx, url)
}
