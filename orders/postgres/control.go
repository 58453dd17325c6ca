package postgres

import (
	"context"
	"time"

	"github.com/lapse/lapse/orders"
)

// Pulse reads the database's clock and the state that all workers share, in one query.
func (s *Store) Pulse(ctx context.Context) (p orders.Pulse, err error) {
	err = s.pool.QueryRow(ctx, s.sql["Pulse"], s.isLedger()).Scan(&p.Now, &p.Paused, &p.Unsent, &p.Epoch, &p.OtherMode)
	return p, err
}

// ChangeEpoch records a loss of Redis data, and has recent outcomes announced
// again. Of the workers that report the same change, only the first succeeds.
// The very first change is the first start of a worker.
func (s *Store) ChangeEpoch(ctx context.Context, loss orders.RedisLoss) (first bool, err error) {
	err = s.transact(ctx, manyRows, func(t *tx) error {
		var changed int64
		t.count("ChangeEpoch", []any{loss.From, loss.To, loss.Hold && loss.From != ""}, &changed)
		t.queue("Start", s.isLedger())
		if err := t.flush(ctx); err != nil {
			return err
		}
		if first = changed > 0; first {
			t.queue("StopRelays")
			t.queue("Reannounce", loss.Reannounce)
		}
		return nil
	})
	return first, err
}

// Reannounce has what was announced since a time, by the database's clock, announced again.
func (s *Store) Reannounce(ctx context.Context, since time.Time) error {
	return s.transact(ctx, manyRows, func(t *tx) error {
		t.queue("LockSettings")
		t.queue("StopRelays")
		t.queue("ReannounceSince", since)
		return nil
	})
}

// Pause stops every worker from starting another cancellation.
func (s *Store) Pause(ctx context.Context) error {
	_, err := s.exec(ctx, ownRows, "Pause")
	return err
}

// Resume ends a pause, and the hold that a loss of Redis data put on the ledger.
// Orders that were held are found by the next sweep.
func (s *Store) Resume(ctx context.Context) error {
	_, err := s.exec(ctx, ownRows, "Resume")
	return err
}

// EndStuck ends the transactions of Lapse workers that froze, or were cut off,
// in the middle of a message: the one case that the server's timeouts miss.
func (s *Store) EndStuck(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, s.sql["EndStuck"], idleLimit)
	return err
}
