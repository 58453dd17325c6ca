// Command bench measures Lapse beside Graphile Worker, pg-boss, River, asynq, BullMQ, a cron job
// and bare SQL, and prints one table. It needs Linux; docs/speed.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9/logging"

	"github.com/lapse/lapse/internal/setup/devstack"
)

// trial is one thing to measure, on servers of its own.
type trial struct {
	name     string
	database devstack.Database
	run      func(*rig)
}

// measure runs the trial, and runs it again with more time to prepare if the machine was too slow.
func (t trial) measure(ctx context.Context, program string) (map[string]float64, error) {
	for slowness := 1.0; ; slowness *= 2 {
		figures := map[string]float64{}
		r := &rig{ctx: ctx, program: program, slowness: slowness, record: func(metric string, value float64) { figures[metric] = value }}
		if err := r.measure(t); !errors.Is(err, errTooSlow) || slowness >= 8 {
			return figures, err
		}
	}
}

func trials() (all []trial) {
	add := func(name string, run func(*rig)) { all = append(all, trial{name, devstack.OnPostgres, run}) }
	const n = 100_000
	base := job{orders: n}
	peers := []struct {
		name string
		peer
	}{{"River", riverPeer}, {"asynq", asynqPeer}, {"BullMQ", bullPeer}, {"cron job", cronPeer}}

	// These are compared with the plain drain, so they run just before it.
	add("traced/100%", drainTraced(base, "1"))
	for _, workers := range []int{2, 4, 8} {
		add(fmt.Sprintf("workers/%d", workers), drainLapse(base, deployment{workers: workers}))
	}
	add("traced/1%", drainTraced(base, "0.01"))

	// The variants that change only the SQL run the peer that is best on the plain job.
	for _, variant := range []struct {
		name  string
		job   job
		peers int
	}{
		{"drain", base, 4}, {"hot", job{orders: n, hot: true}, 4}, {"then", job{orders: n, then: true}, 1},
		{"uuid", job{orders: n, uuid: true}, 1}, {"payments", job{orders: n, payments: true}, 1},
		{"lived", job{orders: n, lived: true}, 1},
	} {
		add(variant.name+"/Lapse", drainLapse(variant.job, deployment{}))
		for _, p := range peers[:variant.peers] {
			add(variant.name+"/"+p.name, drainPeer(variant.job, p.peer))
		}
	}
	add("limit/bare SQL", drainPeer(base, bareSQL))
	add("hook/Lapse", drainConfirmed(base))
	add("watched/Lapse", drainLapse(job{orders: n, watched: true}, deployment{}))
	add("batching/Graphile Worker", drainPeer(base, batchingPeer("graphile.js")))
	add("batching/pg-boss", drainPeer(base, batchingPeer("pgboss.js")))
	add("swept/Lapse", drainSwept(base))
	add("ledger/drain", drainLedger(n))
	add("scale/stale", drainLapse(job{orders: n, stale: true}, deployment{}))
	add("scale/million", drainLapse(job{orders: 10 * n}, deployment{}))
	add("scale/crowd", drainLapse(job{orders: 10 * n}, deployment{workers: 8}))
	add("scale/settled", drainLapse(job{orders: n, settled: 100 * n}, deployment{}))

	add("late/Lapse", latenessOfLapse(1000))
	for _, p := range peers[:3] {
		add("late/"+p.name, latenessOfPeer(1000, p.peer))
	}
	add("rush/Lapse", latenessOfLapse(10_000))
	add("afar/Lapse", latenessFromAfar)
	add("sweep/plain", sweepInVain(job{orders: 20 * n}))
	add("sweep/watched", sweepInVain(job{orders: 20 * n, watched: true}))

	add("single/Lapse", publishSingly)
	add("single/asynq", enqueueInAsynq)
	add("single/River", insertInRiver)
	add("batch/Lapse", publishBatches)
	add("batch/River", insertBatchesInRiver)
	add("intake/Lapse", intake(false))
	add("ledger/intake", intake(true))
	add("subscribe/1 subscriber", stockSubscribers(1))
	add("subscribe/16 subscribers", stockSubscribers(16))
	add("api/Lapse", postSingly)
	add("idle/Lapse", idle)

	add("life/drain/main", drainBeside(base, false))
	add("life/drain/rule", drainBeside(base, true))
	add("life/reminders", latenessOfReminders(1000))
	add("life/idle/none", idleRules(0))
	add("life/idle/ten", idleRules(10))
	add("life/webhook/backlog", feedWebhook(job{orders: 20_000}))
	add("life/webhook/lone", feedWebhookSingly)
	add("life/reopen/all", reopenAll(50_000, 0))
	add("life/reopen/half-sold", reopenAll(50_000, 0.5))
	add("life/reopen/one", reopenSingly)
	add("life/history", firstPage(10_000_000))
	add("life/export", export(3_000_000))
	return append(all, mysqlTrials(base)...)
}

func main() {
	program := flag.String("lapse", "../bin/lapse", "the lapse binary")
	runs := flag.Int("runs", 3, "how many runs to take the median of")
	only := flag.String("only", "", "run only the trials that match this regular expression")
	chart := flag.String("chart", "", "write the drain chart to this SVG file")
	flag.Parse()
	log.SetFlags(0)
	logging.Disable()
	if err := run(*program, *runs, *only, *chart); err != nil {
		log.Fatal(err)
	}
}

func run(program string, runs int, only, chart string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	if program, err = filepath.Abs(program); err != nil {
		return err
	}

	// Whole rounds repeat, so that a machine's slow minute falls on every system alike.
	found := results{}
	for round := 1; round <= runs; round++ {
		for _, t := range slices.DeleteFunc(trials(), func(t trial) bool { return !chosen.MatchString(t.name) }) {
			figures, err := t.measure(ctx, program)
			if err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
			var parts []string
			for _, metric := range slices.Sorted(maps.Keys(figures)) {
				found[figure{t.name, metric}] = append(found[figure{t.name, metric}], figures[metric])
				parts = append(parts, pretty(figures[metric])+" "+metric)
			}
			log.Printf("run %d  %-26s  %s", round, t.name, strings.Join(parts, "  "))
		}
	}
	found.writeTable(os.Stdout)
	if chart == "" {
		return nil
	}
	return found.writeChart(chart)
}
