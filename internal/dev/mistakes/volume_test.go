//go:build slow

package mistakes

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/dev/testenv"
	"github.com/lapse/lapse/internal/setup/devstack"
)

// readOutcomes reads in the group "shop" until it has heard of n orders.
func (s *shop) readOutcomes(rdb redis.UniversalClient, n int) {
	s.Helper()
	heard := map[string]bool{}
	testenv.Until(s, fmt.Sprint("the group has heard of ", n, " orders"), func() bool {
		read, err := rdb.XReadGroup(s.Context(), &redis.XReadGroupArgs{
			Group: "shop", Consumer: "reader", Streams: []string{outcomesKey, ">"}, Count: 1000, Block: -1,
		}).Result()
		if errors.Is(err, redis.Nil) {
			return false
		}
		require.NoError(s, err)
		var ids []string
		for _, entry := range read[0].Messages {
			var o outcome
			require.NoError(s, json.Unmarshal([]byte(entry.Values["payload"].(string)), &o))
			if ids = append(ids, entry.ID); o.OrderID != "" {
				heard[o.OrderID] = true
			}
		}
		require.NoError(s, rdb.XAck(s.Context(), outcomesKey, "shop", ids...).Err())
		return len(heard) == n
	})
}

func TestABacklogDrainsThroughARedisThatTheShopShares(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"noeviction", "volatile-lru", "allkeys-lru"} {
		t.Run(policy, func(t *testing.T) {
			const backlog = 40_000 // whose outcomes take 10 MB
			s := newShop(t, "--maxmemory", "20mb", "--maxmemory-policy", policy)
			s.repeat(10_000, "SET", "session:#", strings.Repeat("x", 1000), "EX", "3600")
			s.addOldEntry(outcomesKey)
			s.place(1, backlog, "-10 minutes", "-1 minute")
			p := s.lapse(backlogged)
			worker := p.start()
			p.start()

			testenv.Until(t, "all are cancelled", func() bool {
				s.repeat(1, "SET", "cart", "full")
				return s.cancelled() == backlog
			})
			p.awaitStatus(`The consumer group "shop" of lapse:outcomes is stalled: nobody reads it, so the stream is full`)
			s.awaitMetric(worker, `lapse_group_stalled{group="shop",stream="lapse:outcomes"} 1`)
			s.backdateHistory("1 minute")
			assert.NotContains(t, p.run("status"), "Nothing has been announced")

			s.readOutcomes(s.rdb, backlog)
			p.awaitStatus("All is well")
			assert.Zero(t, s.info("Stats", "evicted_keys"))
			assert.NotContains(t, s.rdb.Info(t.Context(), "errorstats").Val(), "OOM")
		})
	}
}

func TestABacklogDrainsThroughASmallCluster(t *testing.T) {
	s := newShop(t)
	cluster, err := devstack.StartCluster(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = cluster.Close() })
	for _, master := range cluster.Masters {
		require.NoError(t, testenv.Client(t, master).ConfigSet(t.Context(), "maxmemory", "8mb").Err())
	}
	rdb := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster.Masters[0].Addr()}})
	t.Cleanup(func() { _ = rdb.Close() })
	require.NoError(t, rdb.XGroupCreateMkStream(t.Context(), outcomesKey, "shop", "0").Err())

	s.place(1, 30_000, "-10 minutes", "-1 minute")
	s.lapse(backlogged, "LAPSE_REDIS_URL="+cluster.URL()).start()
	s.awaitCancelled(30_000)
	s.readOutcomes(rdb, 30_000)
	for _, master := range cluster.Masters {
		assert.NotContains(t, testenv.Client(t, master).Info(t.Context(), "errorstats").Val(), "OOM")
	}
}

func TestAFullStreamWithoutAGroupKeepsRecentOutcomes(t *testing.T) {
	s := newShop(t, withoutRunID...)
	s.place(1, 12_000, "-10 minutes", "-1 minute")
	p := s.lapse(smallBudget + backlogged)
	worker := p.start()
	s.awaitCancelled(12_000)
	s.awaitMetric(worker, "lapse_relay_waiting_for_room 1")
	s.backdateHistory("10 minutes")
	p.awaitStatus("All is well")
	p.awaitStatus("the stream is full and has no consumer group")

	s.repeat(1, "XGROUP", "CREATE", outcomesKey, "shop", "0")
	s.readOutcomes(s.rdb, 12_000)
	p.run("replay", "--since", "1h")
	s.readOutcomes(s.rdb, 12_000)

	// With no group, outcomes pass through as they outlive retention.reannounce.
	p.stop(worker)
	s.repeat(1, "XGROUP", "DESTROY", outcomesKey, "shop")
	p.run("replay", "--since", "1h")
	s.lapse(smallBudget + backlogged + "[retention]\nreannounce = '100ms'\n").start()
	testenv.Until(t, "all are announced", func() bool { return s.unannounced() == 0 })
	assert.Less(t, s.rdb.XLen(t.Context(), outcomesKey).Val(), int64(8000))
}

func TestHugeEventsArePoisonedOnceEachAndCutShort(t *testing.T) {
	s := newShop(t)
	for id := range 100 {
		s.send("type", "order.paid", "order_id", strconv.Itoa(id), "padding", strings.Repeat("x", 640<<10))
	}
	p := s.lapse(ledger)
	p.start()
	p.awaitStatus("0 to read, 100 poison")
	assert.Less(t, s.rdb.MemoryUsage(t.Context(), "lapse:poison", 0).Val(), int64(200<<10))

	require.NoError(t, s.rdb.XGroupSetID(t.Context(), "lapse:orders", "lapse:workers", "0").Err())
	p.awaitStatus(" 0 to read")
	assert.Contains(t, p.run("status"), "100 poison")
	p.run("poison", "requeue", "--all")
	p.awaitSays("only an excerpt", "poison")
}

func (s *shop) info(section, name string) int {
	s.Helper()
	n, err := strconv.Atoi(s.rdb.InfoMap(s.Context(), section).Item(section, name))
	require.NoError(s, err)
	return n
}

func (s *shop) unannounced() int {
	return s.number("SELECT coalesce(sum(size), 0) FROM lapse.history WHERE sent_at IS NULL")
}

func TestSeveralPagesOfRejectedOrdersHoldUpNoOthers(t *testing.T) { rejectAllButThree(t, 3000) }
