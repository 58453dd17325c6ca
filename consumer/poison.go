package consumer

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/lapse/lapse/internal/stream"
	"github.com/lapse/lapse/orders"
)

// An entry of the poison stream has the fields of the original, and these two.
const (
	PoisonReason = "reason"
	// PoisonSource is the original's ID in the events stream.
	PoisonSource = "source_id"
)

const (
	// maxFields is far below the values that Lua can pass on.
	maxFields = 1000
	// An excerpt has this many fields, and this much of each name and value.
	excerptFields, excerptLength = 16, 512
	// cutShort is the field that marks an excerpt, so that it is not requeued as if it were whole.
	cutShort = "_lapse_cut_short"
)

var (
	//go:embed poison.lua
	poisonLua    string
	poisonScript = redis.NewScript(poisonLua)
)

// excerpt lists an entry's names and values. Those of one that is past all limits are
// cut short, or its copies would fill Redis.
func excerpt(entry *stream.Entry) (values []any) {
	names := slices.Sorted(maps.Keys(entry.Values))
	names = slices.DeleteFunc(names, func(name string) bool { return name == PoisonReason || name == PoisonSource })
	cut := func(text string) string { return text }
	if entry.Size > orders.MaxEventSize || len(names) > maxFields {
		names, cut = names[:min(len(names), excerptFields)], func(text string) string { return text[:min(len(text), excerptLength)] }
		values = append(values, cutShort, "1")
	}
	for _, name := range names {
		values = append(values, cut(name), cut(entry.Field(name)))
	}
	return values
}

// reject is an entry that cannot be understood.
type reject struct {
	entry  *stream.Entry
	reason error
}

// poison holds the orders that bad entries name, since such an entry may have
// been a payment, and copies the entries to the poison stream.
func (w *Worker) poison(ctx context.Context, rejects []reject) error {
	if len(rejects) == 0 {
		return nil
	}
	holds := map[orders.ID]string{}
	ns, pipe := w.terms.Namespace, w.cfg.Redis.Pipeline()
	for _, r := range rejects {
		if w.terms.Ledger {
			for _, id := range namedOrders(r.entry) {
				holds[id] = fmt.Sprintf("event %s was malformed: %v", r.entry.ID, r.reason)
			}
		}
		values := append(excerpt(r.entry), PoisonReason, r.reason.Error(), PoisonSource, r.entry.ID)
		poisonScript.EvalSha(ctx, pipe, []string{ns.Poison(), ns.Poisoned(r.entry.ID)}, values...)
	}
	if err := w.store.HoldForBadEvents(ctx, holds); err != nil {
		return err
	}
	if err := poisonScript.Load(ctx, w.cfg.Redis).Err(); err != nil { // a pipeline would not
		return err
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	w.complain(ctx, "understand an event; see `lapse poison`", fmt.Errorf("entry %s: %w", rejects[0].entry.ID, rejects[0].reason))
	return nil
}
