package postgres

import (
	"context"
	"errors"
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
	if s.Ledger {
		if _, err := s.exec(ctx, manyRows, "PruneLedgerHolds"); err != nil {
			return err
		}
		return s.pruneFailures(ctx)
	}
	_, err := s.exec(ctx, manyRows, "PruneConfirmations")
	return errors.Join(err, s.pruneListed(ctx), s.pruneFailures(ctx))
}

// pruneListed forgets the listed orders that are overdue no longer, so that each
// is a surprise if it ever is again.
func (s *Store) pruneListed(ctx context.Context) error {
	b, err := s.readBrake(ctx)
	if err != nil || b.othersLead {
		return err
	}
	for after := orders.ID(""); ; {
		ids, err := list(ctx, s, ownRows, "ListedAfter", pgx.RowTo[orders.ID], string(after), b.since, pageLength)
		if err != nil || len(ids) == 0 {
			return err
		}
		verdicts, err := s.Inspect(ctx, ids)
		if err != nil {
			return err
		}
		_, over := partition(verdicts, func(v orders.Verdict) bool { return v.Standing == orders.Overdue || troubled(v) })
		if _, err := s.exec(ctx, ownRows, "Unlist", array(idsOf(over))); err != nil {
			return err
		}
		after = ids[len(ids)-1]
	}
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
	unchecked, err := s.spotLate(ctx, ids)
	if err != nil {
		return err
	}
	var recovered []orders.ID
	for _, v := range verdicts {
		if (v.Standing != orders.Overdue || v.Obstacle == orders.Held) && v.Standing != orders.Failed && !unchecked[v.ID] {
			recovered = append(recovered, v.ID)
		}
	}
	return s.NoteFailures(ctx, nil, recovered)
}
