package locking_test

import (
	"errors"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/locking"
)

func TestOptimistic(t *testing.T) {
	ns, ctx := startNodes(t, 1), patient(t)
	rdb := ns.clients[0]
	// double is disturbed by another writer on its first few attempts.
	double := func(attempts, disturbances int, outcome error) error {
		require.NoError(t, rdb.Set(ctx, "n", 1, 0).Err())
		return locking.Optimistic(ctx, rdb, []string{"n"}, attempts, func(tx *redis.Tx, pipe redis.Pipeliner) error {
			n, err := tx.Get(ctx, "n").Int()
			require.NoError(t, err)
			if disturbances--; disturbances >= 0 {
				require.NoError(t, rdb.Incr(ctx, "n").Err())
			}
			pipe.Set(ctx, "n", 2*n, 0)
			return outcome
		})
	}
	require.NoError(t, double(3, 2, nil))
	require.Equal(t, "6", rdb.Get(ctx, "n").Val())

	require.ErrorIs(t, double(3, 9, nil), locking.ErrConflict)
	require.Equal(t, "4", rdb.Get(ctx, "n").Val())

	refusal := errors.New("sold out")
	require.ErrorIs(t, double(3, 0, refusal), refusal)
	require.Equal(t, "1", rdb.Get(ctx, "n").Val())

	require.ErrorContains(t, double(0, 0, nil), "needs a key and an attempt")
}
