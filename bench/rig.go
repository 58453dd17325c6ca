package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/lapse/lapse/internal/setup/devstack"
)

// rig is fresh servers for one measurement, so that none inherits another's
// dead rows, dirty pages or memory.
type rig struct {
	ctx     context.Context
	program string // the lapse binary
	// slowness stretches the time that is allowed for queueing orders.
	slowness float64
	stack    *devstack.Stack
	// One of these is nil.
	db     *pgxpool.Pool
	my     *sql.DB
	rdb    *redis.Client
	job    job
	record func(metric string, value float64)
	undo   []func()
}

// failure carries an error up to measure, since any error ends the benchmark.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func (r *rig) measure(t trial) (err error) {
	defer func() {
		for _, undo := range slices.Backward(r.undo) {
			undo()
		}
		if raised := recover(); raised != nil {
			failed, ok := raised.(failure)
			if !ok {
				panic(raised)
			}
			err = failed.error
		}
	}()
	r.stack = must(devstack.StartOn(r.ctx, t.database))
	r.later(func() { _ = r.stack.Close() })
	if t.database == devstack.OnPostgres {
		r.db = must(pgxpool.New(r.ctx, r.url()+"&pool_max_conns=16"))
		r.later(r.db.Close)
	} else {
		r.connectMySQL(t.database)
	}
	r.rdb = r.newRedis()
	t.run(r)
	return nil
}

func (r *rig) later(undo func()) { r.undo = append(r.undo, undo) }

func (r *rig) url() string { return r.stack.Postgres.URL("postgres") }

func (r *rig) newRedis() *redis.Client {
	rdb := redis.NewClient(&redis.Options{Addr: r.stack.Queue.Addr(), PoolSize: 64})
	r.later(func() { _ = rdb.Close() })
	return rdb
}

func (r *rig) exec(statement string, args ...any) {
	if r.my != nil {
		must(r.my.ExecContext(r.ctx, statement, args...))
	} else {
		must(r.db.Exec(r.ctx, statement, args...))
	}
}

func (r *rig) row(query string, args ...any) pgx.Row {
	if r.my != nil {
		return r.my.QueryRowContext(r.ctx, query, args...)
	}
	return r.db.QueryRow(r.ctx, query, args...)
}

func (r *rig) number(query string, args ...any) (n float64) {
	check(r.row(query, args...).Scan(&n))
	return n
}

// either chooses by the database.
func (r *rig) either(onPostgres, onMySQL string) string {
	if r.my != nil {
		return onMySQL
	}
	return onPostgres
}

// own names one of Lapse's tables.
func (r *rig) own(table string) string { return r.either("lapse.", "lapse_") + table }

// between is the SQL for the milliseconds from one time to another.
func (r *rig) between(from, to string) string {
	return fmt.Sprintf(r.either("1000 * extract(epoch FROM %[2]s - %[1]s)", "timestampdiff(MICROSECOND, %s, %s) / 1000"), from, to)
}

// checkpoint writes out what loading has left in memory, so that the measurement does not pay for it.
func (r *rig) checkpoint() {
	r.exec(r.either("CHECKPOINT", "FLUSH TABLES orders, order_lines, stock FOR EXPORT; UNLOCK TABLES"))
}

// mapping is the loaded job's, in the database's SQL.
func (r *rig) mapping(delay time.Duration) string {
	return r.either(r.job.mapping(delay), mysqlMapping(delay))
}

// order is one order, and when a system should look at it.
type order struct {
	id string
	at time.Time
}

// load creates the job's tables, and lists its orders as they were placed.
func (r *rig) load(j job) []order {
	if r.job = j; r.my != nil {
		return r.loadMySQL()
	}
	for _, statement := range j.schema() {
		r.exec(statement)
	}
	rows := must(r.db.Query(r.ctx, "SELECT "+j.id("n")+"::text FROM generate_series($1::integer, $2) n", j.settled+1, j.settled+j.orders))
	return must(pgx.CollectRows(rows, func(row pgx.CollectableRow) (o order, err error) {
		err = row.Scan(&o.id)
		return o, err
	}))
}

// await polls a condition, and returns when it first held.
func (r *rig) await(what string, every time.Duration, holds func() bool) time.Time {
	for limit := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(every) {
		check(r.ctx.Err())
		if time.Now().After(limit) {
			check(errors.New("gave up waiting until " + what))
		}
	}
	return time.Now()
}

func (r *rig) cancelled() float64 {
	return r.number("SELECT count(*) FROM orders WHERE status = 'cancelled'")
}

func (r *rig) expect(what string, got float64, want int) {
	if got != float64(want) {
		check(fmt.Errorf("the audit failed: %.0f %s, not %d", got, what, want))
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// audit fails unless the books balance, with one record per cancelled order.
func (r *rig) audit(records float64) {
	if wrong, cancelled := r.number(r.job.audit()), r.cancelled(); wrong != 0 || records != cancelled {
		check(fmt.Errorf("the audit failed: %.0f wrong rows; %.0f records of %.0f cancellations", wrong, records, cancelled))
	}
}
