package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/orders/postgres"
)

func TestALaterPageReadsOnlyItsOwnRowsWithoutStatistics(t *testing.T) {
	f := newFixture(t, "ALTER TABLE orders SET (autovacuum_enabled = off)", "CREATE SEQUENCE looks")
	f.overdue(40_000)
	store := f.open(func(m *postgres.Mapping) { m.Unpaid = "nextval('looks') > 0 AND o.status = 'pending'" })

	page, err := store.Page(t.Context(), "100")
	require.NoError(t, err)
	require.Equal(t, len(page), f.number("SELECT last_value FROM looks"))
}
