package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/lapse/lapse/orders"
)

// NoteFailures records why orders are stuck, and forgets those that no longer are.
func (s *Store) NoteFailures(ctx context.Context, failures []orders.Failure, recovered []orders.ID) error {
	if len(failures)+len(recovered) == 0 {
		return nil
	}
	var ids, reasons []string
	var hook []bool
	for _, f := range failures {
		ids, reasons, hook = append(ids, string(f.OrderID)), append(reasons, storable(f.Reason)), append(hook, f.Hook)
	}
	return s.transact(ctx, ownRows, func(t *tx) error {
		t.queue("Fail", ids, reasons, hook)
		t.queue("Recover", array(recovered))
		return nil
	})
}

// storable shortens a reason, and makes it text that PostgreSQL accepts.
func storable(reason string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(fmt.Sprintf("%.500s", reason), "\x00", "\uFFFD"), "\uFFFD")
}
