package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lapse/lapse/orders"
)

// unfit reports whether err is of a kind that a change to the shop's schema or to
// the role's rights would cause: an unknown name, a wrong type or a missing privilege.
func unfit(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (strings.HasPrefix(pgErr.Code, "42") || pgErr.Code == "3F000")
}

// checkFit compiles the mapping again, and returns [orders.ErrBrokenMapping] if that fails.
func (s *Store) checkFit(ctx context.Context) error {
	_, err := compile(ctx, s.pool, s.scope)
	_, broken := errors.AsType[*MappingError](err)
	if broken || err == nil {
		s.live.broken.Store(broken)
	}
	if broken {
		return fmt.Errorf("%w: %v", orders.ErrBrokenMapping, err) //nolint:errorlint // the cause must not pass for one order's
	}
	return err
}

// CheckMapping reads again what the mapping reads and how that is guarded, and returns
// what [orders.Terms.Unguarded] would now be. Once anything has cast doubt on the
// mapping, it also returns [orders.ErrBrokenMapping] for as long as that applies.
func (s *Store) CheckMapping(ctx context.Context) (unguarded string, err error) {
	err = s.probe(ctx, func(p prober) error {
		g, err := p.guards(ctx, s.scope)
		if err == nil && g.unguarded == "" {
			s.live.guards.Store(&g)
		}
		unguarded = g.unguarded
		return err
	})
	if unfit(err) || s.live.broken.Load() {
		if unfit := s.checkFit(ctx); unfit != nil {
			return "", unfit
		}
	}
	return unguarded, err
}
