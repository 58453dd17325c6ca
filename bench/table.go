package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// figure names one thing that a trial records.
type figure struct{ trial, metric string }

type results map[figure][]float64

// median is NaN for a trial that did not run.
func (rs results) median(trial, metric string) float64 {
	values := slices.Sorted(slices.Values(rs[figure{trial, metric}]))
	if len(values) == 0 {
		return math.NaN()
	}
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// best is the highest median among the trials with a prefix, Lapse's own apart.
func (rs results) best(prefix, metric string) (name string, value float64) {
	value = math.NaN()
	for f := range rs {
		rest, ok := strings.CutPrefix(f.trial, prefix)
		if median := rs.median(f.trial, metric); ok && rest != "Lapse" && f.metric == metric && !(median <= value) {
			name, value = f.trial[strings.IndexByte(f.trial, '/')+1:], median
		}
	}
	return name, value
}

// bestSetting is the highest median of a trial that records a rate for each of its settings.
func (rs results) bestSetting(trial string) (setting string, value float64) {
	value = math.NaN()
	for f := range rs {
		if median := rs.median(trial, f.metric); f.trial == trial && !(median <= value) {
			setting, value = f.metric, median
		}
	}
	return setting, value
}

func pretty(value float64) string {
	if value >= 100 || value == 0 {
		return message.NewPrinter(language.English).Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.1f", value)
}

// writeTable prints Markdown. Rows whose trials did not run are left out.
func (rs results) writeTable(out io.Writer) {
	fmt.Fprintln(out, "| Path | Lapse | Beside | Result | Target | |\n|---|---:|---|---:|---|---|")
	row := func(path string, ours float64, unit, beside, result, target string, met bool) {
		if math.IsNaN(ours) || strings.Contains(beside, "NaN") {
			return
		}
		verdict := map[bool]string{true: "met", false: "**missed**"}[met]
		if target == "" {
			verdict = ""
		}
		fmt.Fprintf(out, "| %s | %s%s | %s | %s | %s | %s |\n", path, pretty(ours), unit, beside, result, target, verdict)
	}
	ratio := func(path string, ours float64, name string, theirs, target float64) {
		goal := ""
		if target > 0 {
			goal = fmt.Sprintf("%g×", target)
		}
		row(path, ours, "/s", name+" "+pretty(theirs)+"/s", fmt.Sprintf("%.2f×", ours/theirs), goal, ours/theirs >= target)
	}
	speed := func(path, trial, others string, target float64) {
		name, theirs := rs.best(others, "orders/s")
		ratio(path, rs.median(trial, "orders/s"), name, theirs, target)
	}
	plain := rs.median("drain/Lapse", "orders/s")
	variant := func(path, trial string, target float64) {
		ratio(path, rs.median(trial, "orders/s"), "plain drain", plain, target)
	}
	limit := func(path, trial, metric, unit, beside string, most float64) {
		ours, goal := rs.median(trial, metric), ""
		if most >= 0 {
			goal = fmt.Sprintf("≤ %g%s", most, unit)
		}
		row(path, ours, unit, beside, "", goal, ours <= most)
	}
	peers := func(group, metric string) string {
		var all []string
		for _, name := range []string{"River", "asynq", "BullMQ"} {
			if value := rs.median(group+name, metric); !math.IsNaN(value) {
				all = append(all, name+" "+pretty(value))
			}
		}
		return strings.Join(all, ", ")
	}

	speed("Drain with `paid` mapped, against the best peer that batches", "watched/Lapse", "batching/", 2)
	speed("The same, against pg-boss", "watched/Lapse", "batching/pg-boss", 0)
	speed("The same, against River", "watched/Lapse", "drain/River", 0)
	speed("Drain of 100,000 orders, without `paid`", "drain/Lapse", "drain/", 10)
	speed("The same, against the limit", "drain/Lapse", "limit/", 0.65)
	speed("On one hot SKU", "hot/Lapse", "hot/", 20)
	speed("With two `then` statements", "then/Lapse", "then/", 4)
	speed("With uuid IDs", "uuid/Lapse", "uuid/", 8)
	speed("With a payments table", "payments/Lapse", "payments/", 8)
	speed("With a hook that takes 50 ms", "hook/Lapse", "drain/River", 3)
	speed("On a lived-in table, four in five paid", "lived/Lapse", "lived/", 0)
	speed("With no events, found by the sweep", "swept/Lapse", "drain/", 0)
	variant("In ledger mode, with no stock", "ledger/drain", 0)
	variant("1 million orders", "scale/million", 0.8)
	variant("Among 10 million settled rows", "scale/settled", 0.8)
	variant("With the statistics of empty tables", "scale/stale", 0)
	variant("With 1% of traces sampled", "traced/1%", 0.95)
	variant("With every trace sampled", "traced/100%", 0)
	_, several := rs.best("workers/", "orders/s")
	for _, w := range [][2]string{{"1 worker", "drain/Lapse"}, {"2 workers", "workers/2"}, {"4 workers", "workers/4"}, {"8 workers", "workers/8"}} {
		ratio(w[0], rs.median(w[1], "orders/s"), "the best count", max(plain, several), 0.85)
	}
	ratio("8 workers, 1 million orders", rs.median("scale/crowd", "orders/s"), "1 worker", rs.median("scale/million", "orders/s"), 0.9)

	limit("Longest wait for an announcement, draining 1 million", "scale/million", "unsent ms", " ms", "", -1)
	limit("Lateness at 1,000/s, median", "late/Lapse", "p50 ms", " ms", peers("late/", "p50 ms"), -1)
	limit("Lateness at 1,000/s, p99", "late/Lapse", "p99 ms", " ms", peers("late/", "p99 ms"), 10)
	limit("The same, to the announcement", "late/Lapse", "announced p99 ms", " ms", "", -1)
	limit("Cancelled early, of 5,000", "late/Lapse", "early", "", peers("late/", "early"), 0)
	limit("Lateness at 10,000/s, p99", "rush/Lapse", "p99 ms", " ms", "", 25)
	limit("The same, to the announcement", "rush/Lapse", "announced p99 ms", " ms", "", -1)
	limit("Median lateness with 2 ms of round trip to each server", "afar/Lapse", "p50 ms", " ms", "", 8)
	limit("PostgreSQL's CPU for a sweep of 2 million orders, none due", "sweep/plain", "ms", " ms", "", 450)
	limit("The same, with `paid`", "sweep/watched", "ms", " ms", "", 450)

	speed("`producer`, 64 goroutines, one event each", "single/Lapse", "single/", 2)
	speed("`producer`, batches of 1,000", "batch/Lapse", "batch/", 5)
	speed("Intake, stream to queue", "intake/Lapse", "subscribe/", 5)
	speed("Ledger intake, stream to PostgreSQL", "ledger/intake", "subscribe/", 3)
	speed("HTTP API, 64 clients, one order each", "api/Lapse", "single/River", 1)

	asynq := rs.median("single/asynq", "bytes")
	limit("Redis memory per waiting order", "intake/Lapse", "bytes", " B", "asynq "+pretty(asynq)+" B", math.Floor(asynq/2))
	limit("A worker's memory, draining 100,000", "drain/Lapse", "MiB", " MiB", "", 100)
	limit("A worker's memory, draining 1 million", "scale/million", "MiB", " MiB", "", 100)
	limit("An idle worker's share of a core", "idle/Lapse", "% of a core", "%", "", 1)
	limit("An idle worker's queries", "idle/Lapse", "queries/s", "/s", "", 5)
	for _, part := range []string{"database", "queue Redis", "lock nodes", "workers"} {
		limit("CPU per drained order: "+part, "drain/Lapse", part+" µs", " µs", "", -1)
	}

	ratio("A rule's drain, found by the sweep", rs.median("life/drain/rule", "orders/s"), "the main job", rs.median("life/drain/main", "orders/s"), 0.9)
	limit("Reminders' lateness at 1,000/s, p99", "life/reminders", "p99 ms", " ms", "", 10)
	limit("The same, to the announcement", "life/reminders", "announced p99 ms", " ms", "", -1)
	limit("Reminded early, of 5,000", "life/reminders", "early", "", "", 0)
	added := func(path, metric, unit string, most float64) {
		ours, without := rs.median("life/idle/ten", metric), rs.median("life/idle/none", metric)
		row(path, ours, unit, "without them "+pretty(without)+unit, fmt.Sprintf("%+.3g%s", math.Round(100*(ours-without))/100, unit), fmt.Sprintf("≤ +%g%s", most, unit), ours-without <= most)
	}
	added("Ten idle rules: connections to PostgreSQL", "to PostgreSQL", "", 0)
	added("Ten idle rules: connections to Redis", "to Redis", "", 0)
	added("Ten idle rules: the worker's share of a core", "% worker", "%", 1)
	added("Ten idle rules: the servers' share of a core", "% servers", "%", 1)
	delivered := rs.median("life/webhook/backlog", "outcomes/s")
	row("Outcomes to a webhook that takes 20 ms", delivered, "/s", "", "", "≥ 4,000/s", delivered >= 4000)
	for _, w := range [][3]string{{"A lone order reaches it after, at worst", "lone", "worst ms"}, {"The first of a backlog, after", "backlog", "first ms"}} {
		trial := "life/webhook/" + w[1]
		limit(w[0], trial, w[2], " ms", "the stream "+pretty(rs.median(trial, "stream ms"))+" ms", 100)
	}
	limit("Reopening 50,000 orders", "life/reopen/all", "s", " s", "", 10)
	limit("The same, with half of the stock sold", "life/reopen/half-sold", "s", " s", pretty(rs.median("life/reopen/half-sold", "reopened"))+" reopened", 10)
	limit("Reopening one order over HTTP, median", "life/reopen/one", "p50 ms", " ms", "", -1)
	limit("First page of 10 million outcomes, over HTTP", "life/history", "HTTP ms", " ms", "", 100)
	limit("The same, as a whole `lapse history` process", "life/history", "command ms", " ms", "", 100)
	large, small := rs.median("life/export", "MiB for all"), rs.median("life/export", "MiB for a tenth")
	row("Memory, exporting 3 million outcomes", large, " MiB", "a tenth of them "+pretty(small)+" MiB", fmt.Sprintf("%.2f×", large/small), "≤ 1.2×", large/small <= 1.2)

	for _, server := range mysqlServers {
		in, on := server.name+"/", server.name+": "
		ours := rs.median(in+"drain/Lapse", "orders/s")
		setting, theirs := rs.bestSetting(in + "drain/singly")
		ratio(on+"drain of 100,000 orders", ours, "one at a time, "+setting+",", theirs, 10)
		setting, theirs = rs.bestSetting(in + "drain/bare SQL")
		ratio(on+"the same, against the limit", ours, "bare SQL, "+setting+",", theirs, 0.5)
		timer := func(metric string) string { return "a timer " + pretty(rs.median(in+"late/timer", metric)) }
		limit(on+"lateness at 1,000/s, median", in+"late/Lapse", "p50 ms", " ms", timer("p50 ms"), -1)
		limit(on+"lateness at 1,000/s, p99", in+"late/Lapse", "p99 ms", " ms", timer("p99 ms"), 20)
		limit(on+"the same, to the announcement", in+"late/Lapse", "announced p99 ms", " ms", "", -1)
		limit(on+"cancelled early, of 5,000", in+"late/Lapse", "early", "", timer("early"), 0)
		limit(on+"its CPU per drained order", in+"drain/Lapse", "database µs", " µs", "", -1)
	}
}
