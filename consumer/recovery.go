package consumer

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lapse/lapse/internal/stream"
	"github.com/lapse/lapse/orders"
)

// checkRedis recovers if Redis has lost data, or is not the one that the database
// knows. Otherwise it returns the incarnation of the workers' consumer group.
func (w *Worker) checkRedis(ctx context.Context, pulse orders.Pulse) (group string, err error) {
	w.events.expect(pulse.Epoch, pulse.Checkpoint.Events)
	w.outcomes.expect(pulse.Epoch, pulse.Checkpoint.Outcomes)
	lost := w.countWrites(ctx)
	epoch, group, err := w.fleet.epoch(ctx)
	if err == nil && lost && epoch == pulse.Epoch {
		// Every worker that finds this loss writes the same, so it makes one new epoch.
		if err = w.cfg.Redis.Set(ctx, w.terms.Namespace.Witness(w.terms.Namespace.Outcomes()), "after "+epoch, 0).Err(); err == nil {
			return "", errChanged
		}
	}
	if err != nil {
		return "", fmt.Errorf("cannot reach Redis: %w", err)
	}

	last := w.view.Load()
	if epoch != pulse.Epoch {
		// A worker that has not known the recorded Redis may simply name another.
		if pulse.Epoch != "" && last.Epoch != pulse.Epoch && w.recovered != pulse.Epoch && !w.databaseQuiet.lasted(pulse.Checkpoint.Number) {
			return "", fmt.Errorf("redis.url: this is not the Redis that the namespace has been using, so it is a move or a mistake; %w", errWaiting)
		}
		return "", w.recoverRedis(pulse, epoch, group)
	}
	if last.Epoch != "" && last.Epoch != epoch && w.recovered != epoch {
		// Another worker recovered, but this one may have gone on writing to the
		// old master since then.
		defer w.unsent.raise()
		err = errors.Join(w.store.Reannounce(w.working, w.clock.at(last.at)), w.fleet.SweepNow(w.working))
	}
	return group, err
}

// countWrites reports whether Redis has lost any. It leaves errors to the calls that follow.
func (w *Worker) countWrites(ctx context.Context) (lost bool) {
	if !w.claimed {
		return false // this Redis may not be ours to write to
	}
	eventsLost, _ := w.events.count(ctx)
	outcomesLost, _ := w.outcomes.count(ctx)
	return eventsLost || outcomesLost
}

func (w *Worker) recoverRedis(pulse orders.Pulse, epoch, group string) error {
	ctx := w.working
	loss := orders.RedisLoss{From: pulse.Epoch, To: epoch, Reannounce: w.cfg.Retention.Reannounce}
	loss.Doubt.Open = w.terms.Ledger && !hooked(pulse) && pulse.Epoch != ""
	events, err := stream.ExtentOf(ctx, w.cfg.Redis, w.terms.Namespace.Events())
	if err != nil {
		return fmt.Errorf("cannot reach Redis: %w", err)
	}
	// A stream that was set back, not emptied, may have kept an order and lost its payment.
	if known := pulse.Checkpoint; known.Group == "" || known.Group == group || events.Reaches(stream.EntryID(known.EventsRead)) {
		loss.Doubt.Unread = events.Last.Time()
	}

	// The sweep comes first: once the epoch is recorded, nobody would ask again.
	first := false
	if err = w.fleet.scheduleChores(ctx, time.Time{}); err == nil {
		first, err = w.store.ChangeEpoch(ctx, loss)
	}
	if err != nil {
		return fmt.Errorf("cannot recover from a loss of Redis data: %w", err)
	}
	if first {
		w.recovered = epoch
	}
	if first && pulse.Epoch != "" {
		w.meters.redisLosses.Add(ctx, 1)
		w.log.Warn("Redis was flushed, restarted or replaced; sweeping, and announcing recent outcomes again")
		if loss.Doubt.Open {
			w.log.Error("unread payments may have been lost, so all open orders are held; send the payments again, then run `lapse approve`")
		}
	}
	return errChanged
}

// hooked reports whether every worker asks the confirm hook, which would know of a lost payment.
func hooked(pulse orders.Pulse) bool { return slices.Contains(pulse.Safeguards, orders.SafeguardHook) }

// epoch is a text that changes whenever Redis may have lost data. Witness keys
// show a flush. They cannot show a lagging replica's promotion, which keeps them
// while it loses newer writes, so the masters' run IDs count too, where they
// have any. The database stores it, so its recipe must not change.
func (f *Fleet) epoch(ctx context.Context) (epoch, group string, err error) {
	if group, err = f.group.Join(ctx); err != nil {
		return "", "", err
	}
	servers, err := Servers(ctx, f.rdb)
	if err != nil {
		return "", "", err
	}
	parts := []string{group}
	for _, server := range servers {
		parts = append(parts, server.RunID)
	}

	pipe := f.rdb.Pipeline()
	var witnesses []*redis.StringCmd
	for _, tag := range append(f.Queue.Tags(), f.ns.Outcomes()) {
		pipe.SetNX(ctx, f.ns.Witness(tag), rand.Text(), 0)
		witnesses = append(witnesses, pipe.Get(ctx, f.ns.Witness(tag)))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return "", "", err
	}
	for _, witness := range witnesses {
		parts = append(parts, witness.Val())
	}
	slices.Sort(parts)
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, parts))), group, nil
}
