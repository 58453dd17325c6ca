package postgres

import (
	"context"

	"github.com/lapse/lapse/orders"
)

// Page lists the open orders that follow an ID.
func (s *Store) Page(ctx context.Context, after orders.ID) ([]orders.Verdict, error) {
	p, err := s.page(ctx, after)
	return p.verdicts, err
}
