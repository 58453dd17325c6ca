package consumer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/orders"
)

// ErrNotReopened is wrapped, with the reason, by the error of a reopening that was refused.
var ErrNotReopened = errors.New("the order cannot be reopened")

// Reopen undoes an order's cancellation: it takes the stock again, runs the mapping's
// Reopen and announces [orders.TypeReopened]. The deadline is for ledger mode, where
// zero means the default timeout from now. In table mode it must be zero.
//
// It returns [ErrNotReopened], and changes nothing, for an order that Lapse has not
// cancelled, one that would lapse again at once, and one whose stock has been sold.
// After any other error the outcome is unknown. It is safe to repeat: for an order that
// has been reopened already, it returns nil. It needs [Worker.Run] to be running.
func (w *Worker) Reopen(ctx context.Context, id orders.ID, deadline time.Time) error {
	if !w.running.Load() {
		return errStarting
	}
	if err := w.prepareWrite(ctx); err != nil {
		return err
	}
	if _, err := w.unpaid.catchUp(ctx); err != nil { // Its payment may be waiting in the stream.
		return err
	}
	verdicts, err := w.reopener.Reopen(ctx, []orders.ID{id}, store.ReopenOptions{Deadline: deadline})
	w.unsent.raise()
	switch {
	case err != nil:
		return err
	case verdicts[0].Result == store.Refused:
		return fmt.Errorf("%w: %s", ErrNotReopened, store.Reason(verdicts[0].Err))
	}
	return verdicts[0].Err
}
