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

	"github.com/lapse/lapse/orders"
)

const serverTimeout = 3 * time.Second

// seenEpoch is the epoch at this worker's last refresh. Only refresh touches it,
// and one refresh runs at a time.
type seenEpoch struct {
	epoch string
	at    time.Time
}

// refresh reads the database's clock and shared state, and recovers if Redis has
// lost data.
func (w *Worker) refresh() (err error) {
	defer func() { w.health.set(&w.health.servers, err) }()
	ctx, cancel := context.WithTimeout(w.working, serverTimeout)
	defer cancel()

	// The database is read first, so that a stale view of Redis can never
	// overwrite an epoch that another worker recorded meanwhile.
	asked := time.Now()
	pulse, err := w.store.Pulse(ctx)
	if err != nil {
		return fmt.Errorf("cannot reach PostgreSQL: %w", err)
	}
	if pulse.OtherMode {
		return errOtherMode
	}
	w.clock.observe(pulse.Now, asked, time.Now())
	if w.paused.Swap(pulse.Paused) != pulse.Paused {
		w.log.Info("pause changed", "paused", pulse.Paused)
	}
	if pulse.Unsent {
		w.unsent.raise()
	}

	epoch, err := w.fleet.epoch(ctx)
	if err != nil {
		return fmt.Errorf("cannot reach Redis: %w", err)
	}
	if err := w.recover(w.working, pulse.Epoch, epoch); err != nil {
		return fmt.Errorf("cannot recover from a loss of Redis data: %w", err)
	}
	w.seen = seenEpoch{epoch, asked}
	return nil
}

func (w *Worker) recover(ctx context.Context, recorded, epoch string) error {
	first := false
	if epoch != recorded {
		// The sweep comes first: once the epoch is recorded, nobody would ask again.
		err := w.fleet.scheduleChores(ctx, time.Time{})
		if err != nil {
			return err
		}
		hold := w.terms.Ledger && w.cfg.Confirm == nil
		first, err = w.store.ChangeEpoch(ctx, orders.RedisLoss{From: recorded, To: epoch, Reannounce: w.cfg.Retention.Reannounce, Hold: hold})
		if err != nil {
			return err
		}
		if first && recorded != "" {
			w.meters.redisLosses.Add(ctx, 1)
			w.log.Warn("Redis was flushed, restarted or replaced; sweeping, and announcing recent outcomes again")
			if hold {
				w.log.Error("unread payments may have been lost, so all known orders are held; send the payments again, then run `lapse resume`")
			}
		}
		defer w.unsent.raise()
	}
	if !first && w.seen.epoch != "" && w.seen.epoch != epoch {
		// Another worker recovered, but this one may have gone on writing to the
		// old master since then.
		defer w.unsent.raise()
		return errors.Join(w.store.Reannounce(ctx, w.clock.at(w.seen.at)), w.fleet.SweepNow(ctx))
	}
	return nil
}

// epoch is a text that changes whenever Redis may have lost data. Witness keys
// show a flush. They cannot show a lagging replica's promotion, which keeps them
// while it loses newer writes, so the masters' run IDs count too.
func (f *Fleet) epoch(ctx context.Context) (string, error) {
	incarnation, err := f.group.Join(ctx)
	if err != nil {
		return "", err
	}
	servers, err := Servers(ctx, f.rdb)
	if err != nil {
		return "", err
	}
	parts := []string{incarnation}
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
		return "", err
	}
	for _, witness := range witnesses {
		parts = append(parts, witness.Val())
	}
	slices.Sort(parts)
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, parts))), nil
}
