package oncall

import (
	"context"
	"log/slog"
	"time"
)

// Pause stops all cancelling. It needs only PostgreSQL.
func (d *Desk) Pause(ctx context.Context) error {
	store, err := d.own.open(ctx)
	if err != nil {
		return err
	}
	return store.Pause(ctx)
}

// Resume ends a pause, and the ledger's hold after a loss of Redis data. It
// needs only PostgreSQL.
func (d *Desk) Resume(ctx context.Context) error {
	store, err := d.own.open(ctx)
	if err != nil {
		return err
	}
	if err := store.Resume(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := d.fleet.SweepNow(ctx); err != nil {
		slog.WarnContext(ctx, "resumed, but Redis is away; the workers will sweep when it is back", "error", err)
	}
	return nil
}

// Replay has the outcomes since a time announced again, under the same event
// IDs, and returns how many there are.
func (d *Desk) Replay(ctx context.Context, since time.Time) (int, error) {
	store, err := d.own.open(ctx)
	if err != nil {
		return 0, err
	}
	return store.Replay(ctx, since)
}
