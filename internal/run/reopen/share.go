package reopen

import (
	"context"

	"github.com/lapse/lapse/internal/run/stream"
	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/orders"
)

// Sharing returns a Reopener whose concurrent calls share transactions, which run until ctx
// ends. On their own, the calls would each keep a connection while they queue for the counters.
func (r Reopener) Sharing(ctx context.Context) Reopener {
	r.shared = &stream.Batcher[orders.ID, store.Verdict]{Size: batchSize, Lanes: 2, Flush: func(ids []orders.ID) ([]store.Verdict, error) {
		return r.attemptEach(ctx, ids)
	}}
	return r
}

// attemptShared shares one attempt only, so that no caller waits for another's busy order.
func (r Reopener) attemptShared(ctx context.Context, ids []orders.ID, options store.ReopenOptions) ([]store.Verdict, error) {
	if r.shared == nil || options != (store.ReopenOptions{}) {
		return r.attempt(ctx, ids, options)
	}
	return r.shared.Do(ctx, ids...)
}

// attemptEach returns a verdict in each ID's place. Callers may name the same order.
func (r Reopener) attemptEach(ctx context.Context, ids []orders.ID) ([]store.Verdict, error) {
	found := make(map[orders.ID]store.Verdict, len(ids))
	var distinct []orders.ID
	for _, id := range ids {
		if _, seen := found[id]; !seen {
			found[id], distinct = store.Verdict{ID: id}, append(distinct, id)
		}
	}
	verdicts, err := r.attempt(ctx, distinct, store.ReopenOptions{})
	for _, v := range verdicts {
		found[v.ID] = v
	}
	each := make([]store.Verdict, len(ids))
	for i, id := range ids {
		each[i] = found[id]
	}
	return each, err
}
