package mistakes

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/dev/testenv"
)

const (
	mib         = 1 << 20
	outcomesKey = "lapse:outcomes"
	// smallBudget has room for about 2,000 outcomes.
	smallBudget = "[redis]\nmemory_limit = '1MiB'\n"
)

// backlogged is the config of a shop that has said that its overdue orders are meant.
var backlogged = edit(table, "[orders]\n", "[orders]\nsince = 2020-01-01T00:00:00Z\n")

// repeat sends a command n times, with its index in place of "#".
func (s *shop) repeat(n int, command ...string) {
	s.Helper()
	pipe := s.rdb.Pipeline()
	for i := range n {
		args := make([]any, len(command))
		for j, arg := range command {
			args[j] = strings.ReplaceAll(arg, "#", strconv.Itoa(i))
		}
		pipe.Do(s.Context(), args...)
		if pipe.Len() == 1000 || i == n-1 { // One timeout covers a whole pipeline.
			_, err := pipe.Exec(s.Context())
			require.NoError(s, err)
		}
	}
}

// backdateHistory spares a test the wait for a delay to count as a problem.
func (s *shop) backdateHistory(by string) {
	s.with(fmt.Sprintf("UPDATE lapse.history SET at = at - interval '%s', sent_at = sent_at - interval '%[1]s'", by))
}

// addOldEntry gives the group "shop" something that it could have read an hour ago.
func (s *shop) addOldEntry(key string) (id string) {
	id = fmt.Sprint(time.Now().Add(-time.Hour).UnixMilli(), "-0")
	s.repeat(1, "XADD", key, id, "payload", "{}")
	s.repeat(1, "XGROUP", "CREATE", key, "shop", "0")
	return id
}

func TestAWorkerStartsOnARedisThatIsOutOfMemory(t *testing.T) {
	t.Parallel()
	for name, group := range map[string]bool{"a group has read it all": true, "there is no group": false} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.repeat(40_000, "XADD", outcomesKey, "*", "payload", `{"padding": "`+strings.Repeat("x", 200)+`"}`)
			if group {
				s.repeat(1, "XGROUP", "CREATE", outcomesKey, "shop", "$")
			}
			s.repeat(1, "CONFIG", "SET", "maxmemory", "8mb")
			p := s.lapse(table)
			p.awaitStatus("Redis is out of memory")

			s.place(1, 1, "-1 minute", "-1 minute")
			p.start()
			s.awaitOutcomes("cancelled", "1")
			s.repeat(1, "SET", "cart", "full")
		})
	}
}

func TestAGroupIsBlamedOnlyOnceItIsInTheWay(t *testing.T) {
	s := newShop(t)
	first := s.addOldEntry(outcomesKey)
	p := s.lapse(smallBudget + table)
	p.start()
	p.awaitStatus("All is well")
	s.lapse(smallBudget + table + "[retention]\nstreams = '30m'\n").awaitStatus("nobody reads it, so the stream cannot be trimmed")

	s.repeat(1, "XREADGROUP", "GROUP", "shop", "reader", "STREAMS", outcomesKey, ">")
	s.repeat(3000, "XADD", outcomesKey, "*", "payload", strings.Repeat("x", 200))
	s.place(1, 1, "0s", "0s")
	s.awaitCancelled(1)
	p.run("replay", "--since", "1h")
	s.repeat(1, "XCLAIM", outcomesKey, "shop", "reader", "0", first, "IDLE", "120000")
	p.awaitStatus("ago has not been acknowledged")

	// A reader that retries one entry for ever looks busy.
	testenv.Until(t, "status blames the group", func() bool {
		p.run("replay", "--since", "1d")
		s.backdateHistory("6 minutes")
		s.repeat(1, "XCLAIM", outcomesKey, "shop", "reader", "0", first)
		return strings.Contains(p.run("status"), "it is read, but has made no room")
	})
}

func TestHandledEventsAndPoisonAreTrimmedEarly(t *testing.T) {
	s := newShop(t)
	padding := strings.Repeat("x", 1000)
	s.repeat(2000, "XADD", "lapse:orders", "*", "type", "order.created", "order_id", "#", "timeout", "1h", "padding", padding)
	s.repeat(1000, "XADD", "lapse:orders", "*", "type", "nonsense", "padding", padding)
	p := s.lapse(smallBudget + ledger)
	worker := p.start()
	s.awaitMetric(worker, `lapse_events_total{result="poison"} 1000`)
	testenv.Until(t, "both streams are small", func() bool {
		return s.rdb.MemoryUsage(t.Context(), "lapse:orders").Val()+s.rdb.MemoryUsage(t.Context(), "lapse:poison").Val() < mib/4
	})

	// The ledger has missed nothing, and does not take the trimming for a loss.
	p.stop(worker)
	p.start()
	s.create("due", "0s")
	s.awaitOutcomes("cancelled", "due")
	assert.Equal(t, 2001, s.number("SELECT count(*) FROM lapse.ledger"))
	assert.Zero(t, s.number("SELECT count(*) FROM lapse.holds"))
}

func TestTheSweepQueuesLessOnASmallRedis(t *testing.T) {
	s := newShop(t, "--maxmemory", "8mb")
	s.place(1, 20_000, "30 minutes", "40 minutes")
	worker := s.lapse(edit(table, "300ms", "1h")).start()
	testenv.Until(t, "a sweep ends", func() bool { return s.number("SELECT count(swept_at) FROM lapse.rules") == 1 })
	s.awaitMetric(worker, "lapse_orders_waiting 3500") // the parts that fit whole in its room of 4,096
}
