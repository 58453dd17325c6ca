package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lapse/lapse/orders"
)

// Prune removes announced history, and settled ledger orders, older than keep.
func (s *Store) Prune(ctx context.Context, keep time.Duration) error {
	for _, statement := range []string{"PruneHistory", "PruneLedger"} {
		for {
			removed, err := s.exec(ctx, ownRows, statement, keep)
			if err != nil {
				return err
			}
			if removed == 0 {
				break
			}
		}
	}
	if !s.isLedger() {
		if _, err := s.exec(ctx, manyRows, "PruneConfirmations"); err != nil {
			return err
		}
	}
	return s.pruneFailures(ctx)
}

// pruneFailures forgets the failures of orders that were dealt with by a worker
// that did not know of them, as happens once Redis has lost its attempt counts.
func (s *Store) pruneFailures(ctx context.Context) error {
	ids, err := list(ctx, s, manyRows, "StalestFailures", pgx.RowTo[orders.ID])
	if err != nil {
		return err
	}
	verdicts, err := s.Inspect(ctx, ids)
	if err != nil {
		return err
	}
	var recovered []orders.ID
	for _, v := range verdicts {
		if v.Standing != orders.Overdue && v.Standing != orders.Failed {
			recovered = append(recovered, v.ID)
		}
	}
	return s.NoteFailures(ctx, nil, recovered)
}
