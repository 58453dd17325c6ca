package locking_test

import (
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/devstack"
	"github.com/lapse/lapse/internal/testenv"
	"github.com/lapse/lapse/locking"
)

// exercise uses every operation, through a tuned client and a default one.
func exercise(t *testing.T, url string) *locking.Locker {
	t.Helper()
	ctx := patient(t)
	opts, err := locking.ParseURL(url)
	require.NoError(t, err)
	plain := redis.NewUniversalClient(opts)
	t.Cleanup(func() { _ = plain.Close() })
	a := newLocker(t, locking.Config{Lease: longLease, Nodes: []redis.UniversalClient{plain}})
	b := newLocker(t, locking.Config{Lease: longLease}, url)

	keys := numbered("k", 200)
	one := mustLock(t, b, "k7", locking.WithFencing())
	rest, err := a.TryEach(ctx, keys...)
	require.NoError(t, err)
	require.Equal(t, slices.Delete(slices.Clone(keys), 7, 8), rest.Keys())
	holder, err := b.Holder(ctx, "k8")
	require.NoError(t, err)
	require.True(t, holder.Held)

	all := lockLater(t, b, "k8", "k9", "k10")
	require.NoError(t, rest.Unlock(ctx))
	require.NoError(t, <-all)
	require.NoError(t, one.Unlock(ctx))
	require.Greater(t, mustLock(t, a, "k7", locking.WithFencing()).Token(), one.Token())
	requireHealthy(t, a, 1)
	return b
}

func TestCluster(t *testing.T) {
	t.Parallel()
	cluster, err := devstack.StartCluster(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cluster.Close()) })
	locker := exercise(t, cluster.URL())

	held, err := locker.TryEach(t.Context(), numbered("flushed", 50)...)
	require.NoError(t, err)
	require.NoError(t, testenv.Client(t, cluster.Masters[1]).ScriptFlush(t.Context()).Err())
	require.NoError(t, held.Unlock(t.Context()))

	require.NoError(t, cluster.Masters[2].Restart(t.Context()))
	awaitQuarantine(t, locker)
}

func TestSentinel(t *testing.T) {
	t.Parallel()
	group, err := devstack.StartSentinel(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, group.Close()) })
	locker := exercise(t, group.URL())

	onReplica := newLocker(t, locking.Config{}, group.Replica.URL())
	testenv.Until(t, "Health refuses a replica", func() bool {
		_, err := onReplica.Health(t.Context())
		return err != nil
	})

	require.NoError(t, group.Failover(t.Context()))
	awaitQuarantine(t, locker)
	mustLock(t, newLocker(t, locking.Config{}, group.URL()), "after")
}

func awaitQuarantine(t *testing.T, locker *locking.Locker) {
	t.Helper()
	testenv.Until(t, "the node is in quarantine", func() bool {
		health, _ := locker.Health(t.Context())
		return health.Nodes[0].Quarantine > 0
	})
}

func TestAUserWithoutInfoOrChannels(t *testing.T) {
	ns := startNodes(t, 1)
	rules := []any{"ACL", "SETUSER", "shop", "on", ">p@ss", "~*", "resetchannels", "+@all", "-@dangerous", "-@pubsub"}
	require.NoError(t, ns.clients[0].Do(t.Context(), rules...).Err())
	exercise(t, "redis://shop:p@ss@"+ns.servers[0].Addr())
}
