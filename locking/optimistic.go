package locking

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// Optimistic changes keys without a lock. It WATCHes them and calls change,
// which reads through tx and queues its writes on pipe; MULTI/EXEC then applies
// the writes unless a watched key has changed. In that case it starts again
// after a random pause, and returns ErrConflict when the attempts are used up.
//
// An error from change writes nothing and is returned as it is. On a Cluster
// the keys must share a hash tag.
func Optimistic(ctx context.Context, client redis.UniversalClient, keys []string, attempts int, change func(tx *redis.Tx, pipe redis.Pipeliner) error) error {
	if len(keys) == 0 || attempts < 1 {
		return fmt.Errorf("an optimistic change needs a key and an attempt, not %d and %d", len(keys), attempts)
	}
	for failures := 0; ; failures++ {
		err := client.Watch(ctx, func(tx *redis.Tx) error {
			_, err := tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error { return change(tx, pipe) })
			return err
		}, keys...)
		if !errors.Is(err, redis.TxFailedErr) {
			return err
		}
		if failures+1 == attempts {
			return fmt.Errorf("change %s in %d attempts: %w", describe(keys), attempts, ErrConflict)
		}
		select {
		case <-time.After(backoff(failures)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
