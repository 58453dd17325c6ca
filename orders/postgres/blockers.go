package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Blocker is a session of the shop's that has had locks on a mapped table for a while.
type Blocker struct {
	PID int
	// User and Application may be empty, and so is State if the role may not see it.
	User, Application, State string
	Table                    string
	// WholeTable is false if it has locked only rows, which may or may not be the order's.
	WholeTable bool
}

// Blockers lists the sessions that are most likely to be keeping orders from being
// cancelled, the likeliest first. It takes no lock on the shop's tables.
func (s *Store) Blockers(ctx context.Context, m *Mapping) ([]Blocker, error) {
	tables := []string{s.Table}
	if m != nil {
		tables = []string{m.Table}
		for _, release := range m.Release {
			tables = append(tables, release.Table)
		}
	}
	return list(ctx, s, ownRows, "Blockers", pgx.RowToStructByPos[Blocker], tables)
}
