package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lapse/lapse/orders"
)

// Asking comes before a call to the confirm hook. Where the hook does the
// cancelling, it notes the questions. If the answer is then lost, the closed row
// is not taken for a paid one: the hook is asked again, and the cancellation is
// still announced.
func (s *Store) Asking(ctx context.Context, questions []orders.Question) error {
	if s.Mapping.Cancel != "" {
		return nil
	}
	ids, deadlines := make([]orders.ID, len(questions)), make([]time.Time, len(questions))
	for i, q := range questions {
		ids[i], deadlines[i] = q.OrderID, q.Deadline
	}
	_, err := s.exec(ctx, ownRows, "Ask", array(ids), deadlines)
	return err
}

// Answered remembers which orders the hook called paid, and closes the questions
// to which it answered wait.
func (s *Store) Answered(ctx context.Context, paid, waiting []orders.ID) error {
	if len(waiting) > 0 && s.Mapping.Cancel == "" {
		if _, err := s.exec(ctx, ownRows, "Waited", array(waiting)); err != nil {
			return err
		}
	}
	if len(paid) == 0 {
		return nil
	}
	if !s.Ledger {
		_, err := s.exec(ctx, ownRows, "Spare", array(paid))
		return err
	}
	changes := map[orders.ID]change{}
	for _, id := range paid {
		changes[id] = change{paid: true}
	}
	_, err := s.upsert(ctx, changes)
	return err
}

// Unanswered lists the orders that the hook may have cancelled without Lapse
// having recorded it. No sweep of unpaid rows would find them.
func (s *Store) Unanswered(ctx context.Context) ([]orders.ID, error) {
	if s.Mapping.Cancel != "" {
		return nil, nil
	}
	return list(ctx, s, manyRows, "Unanswered", pgx.RowTo[orders.ID])
}
