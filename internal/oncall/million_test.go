package oncall_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/consumer"
	"github.com/lapse/lapse/delayqueue"
	"github.com/lapse/lapse/internal/oncall"
)

const million = 1_000_000

// BenchmarkAMillion has a million orders waiting, and a million cancelled over
// the last day, so many to a transaction. Commands are timed as whole processes.
func BenchmarkAMillion(b *testing.B) {
	for _, batch := range []int{1, 1000} {
		b.Run(fmt.Sprint("batch=", batch), func(b *testing.B) {
			d := deploy(b, strings.Replace(tableMode, "200ms", "1h", 1))
			d.fill(batch)
			worker := d.worker()
			d.awaitStatus("the first sweep is over", func(s oncall.Status) bool { return !s.SweptAt.IsZero() })

			measure := func(name, want string, ask func() string) {
				b.Run(name, func(b *testing.B) {
					var times []time.Duration
					for b.Loop() {
						start := time.Now()
						require.Contains(b, ask(), want)
						times = append(times, time.Since(start))
					}
					b.ReportMetric(slices.Max(times).Seconds()*1000, "worst-ms")
				})
			}
			page := func(path string) func() string {
				return func() string {
					_, body := get(b, worker.URL+path)
					return body
				}
			}
			measure("status", "1,000,000 waiting", func() string { return d.run("status") })
			measure("explain-waiting", "Unless it is paid", func() string { return d.run("explain", "1500000") })
			measure("explain-cancelled", "Lapse cancelled it", func() string { return d.run("explain", "500000") })
			measure("page", "All is well", page("/"))
			measure("page-of-a-day-with-explain", "in the last 1 d", page("/?window=24h&order=500000"))
		})
	}
}

func (d *deployment) fill(batch int) {
	d.exec(`INSERT INTO orders (id, due, status) SELECT n, now() + interval '3 hours', CASE WHEN n <= $1 THEN 'cancelled' ELSE 'open' END
		FROM generate_series(1, 2 * $1) n`, million)
	d.exec(`INSERT INTO lapse.history (type, at, sent_at, size, order_ids, deadlines)
		SELECT 'order.cancelled', at, at, $2, ARRAY(SELECT generate_series(n, n + $2 - 1)::text), array_fill(at - interval '5 ms', ARRAY[$2::integer])
		FROM generate_series(1, $1, $2) n, LATERAL (SELECT now() - interval '1 day' * (1 - n::float / $1) AS at) t`, million, batch)
	d.exec("INSERT INTO lapse.history_orders (seq, watched, order_id) SELECT seq, false, unnest(order_ids) FROM lapse.history")
	d.exec("ANALYZE")

	fleet, err := consumer.NewFleet(d.rdb, ns)
	require.NoError(d, err)
	defer fleet.Close()
	items, first := make([]delayqueue.Item, million), time.Now().Add(time.Hour)
	for i := range items {
		items[i] = delayqueue.Item{ID: strconv.Itoa(million + 1 + i), At: first.Add(time.Duration(i) * 10 * time.Millisecond)}
	}
	_, err = fleet.Queue.Schedule(d.Context(), items...)
	require.NoError(d, err)
}
