package consumer

import (
	"context"
	"time"

	"github.com/lapse/lapse/orders"
)

// Store is the judge of orders. The orders/postgres package implements it, and
// documents each method.
type Store interface {
	Terms() orders.Terms

	// For intake.
	Admit(orders.Event) (orders.Event, error)
	Record(context.Context, []orders.Arrival) ([]orders.Record, error)
	Hold(context.Context, []orders.Failure) error

	// For expire.
	BatchSize() int
	Cancel(context.Context, orders.Batch) ([]orders.Verdict, error)
	NoteFailures(ctx context.Context, failures []orders.Failure, recovered []orders.ID) error
	EndStuck(context.Context) error

	// For the confirm hook.
	Inspect(context.Context, []orders.ID) ([]orders.Verdict, error)
	Asking(context.Context, []orders.Question) error
	Answered(ctx context.Context, paid, waiting []orders.ID) error
	Unanswered(context.Context) ([]orders.ID, error)

	// For sweep.
	Sweep(ctx context.Context, after orders.ID) (orders.Page, error)
	Swept(ctx context.Context, leftAlone int) error
	SeekLateMoney(context.Context) error
	Prune(ctx context.Context, keep time.Duration) error

	// For relay.
	Relay(ctx context.Context, send func(context.Context, []orders.Outcome) error) (more bool, err error)

	// For noticing a pause, and recovering from a loss of Redis data.
	Pulse(context.Context) (orders.Pulse, error)
	ChangeEpoch(context.Context, orders.RedisLoss) (first bool, err error)
	Reannounce(ctx context.Context, since time.Time) error
}
