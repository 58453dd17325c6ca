package oncall

import (
	"context"
	"fmt"
	"time"

	"github.com/lapse/lapse/consumer"
)

// Pause stops all cancelling. It needs only PostgreSQL.
func (d *Desk) Pause(ctx context.Context) error {
	store, err := d.own.open(ctx)
	if err != nil {
		return err
	}
	return store.Pause(ctx)
}

// Resume ends a pause, and no hold. It needs only PostgreSQL.
func (d *Desk) Resume(ctx context.Context) (Done, error) {
	store, err := d.own.open(ctx)
	if err != nil {
		return Done{}, err
	}
	if err := store.Resume(ctx); err != nil {
		return Done{}, err
	}
	if o, err := store.Overview(ctx, consumer.WaitReason()); err == nil && o.HeldOrders()+len(o.HeldWorkers) > 0 {
		return Done{Message: "Resumed. What is held stays held until `lapse approve`."}, nil
	}
	return Done{Message: "Resumed."}, nil
}

// Adopt records this config's table in the namespace, and its database in Redis.
func (d *Desk) Adopt(ctx context.Context) error {
	store, err := d.mapped.open(ctx)
	if err != nil {
		return err
	}
	if workers, err := d.fleet.Workers(ctx); err != nil {
		return fmt.Errorf("cannot read Redis: %w", err)
	} else if len(workers) > 0 {
		return fmt.Errorf("the namespace is in use by %s, such as %s; stop them first", Count(len(workers), "worker"), workers[0].Name)
	}
	if err := store.Adopt(ctx); err != nil {
		return err
	}
	pulse, err := store.Pulse(ctx)
	if err != nil {
		return err
	}
	return d.fleet.Adopt(ctx, pulse, d.ledger())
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
