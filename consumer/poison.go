package consumer

import (
	"context"
	"fmt"
	"maps"

	"github.com/redis/go-redis/v9"

	"github.com/lapse/lapse/internal/stream"
	"github.com/lapse/lapse/orders"
)

// An entry of the poison stream has the fields of the original, and these two.
const (
	PoisonReason = "reason"
	// PoisonSource is the original's ID in the events stream.
	PoisonSource = "source_id"
)

// reject is an entry that cannot be understood.
type reject struct {
	entry  *stream.Entry
	reason error
}

// poison holds the orders that bad entries name, since such an entry may have
// been a payment, and copies the entries to the poison stream.
func (w *Worker) poison(ctx context.Context, rejects []reject) error {
	if len(rejects) == 0 {
		return nil
	}
	holds := map[orders.ID]string{}
	pipe := w.cfg.Redis.Pipeline()
	for _, r := range rejects {
		if w.terms.Ledger {
			for _, id := range namedOrders(r.entry) {
				holds[id] = fmt.Sprintf("event %s was malformed: %v", r.entry.ID, r.reason)
			}
		}
		values := maps.Clone(r.entry.Values)
		values[PoisonReason], values[PoisonSource] = r.reason.Error(), r.entry.ID
		pipe.XAdd(ctx, &redis.XAddArgs{Stream: w.terms.Namespace.Poison(), Values: values})
	}
	if err := w.store.HoldForBadEvents(ctx, holds); err != nil {
		return err
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	w.complain(ctx, "understand an event; see `lapse poison`", fmt.Errorf("entry %s: %w", rejects[0].entry.ID, rejects[0].reason))
	return nil
}
