package delayqueue

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const scheduleChunk = 1000

// Item asks for an ID to be handed out at a time.
type Item struct {
	ID string
	At time.Time
	// Note, unless empty, replaces the text that waits beside the entry.
	Note string
}

// Schedule adds items, and returns how many of them were not waiting before.
// Of two times for one ID the earlier wins, with one exception: an entry that is
// backing off after [Lease.Retry] keeps its time. A schedule for an ID that is
// leased takes effect when the lease is settled.
func (q *Queue) Schedule(ctx context.Context, items ...Item) (added int, err error) {
	return q.schedule(ctx, items, false)
}

// Expedite is Schedule, except that it also ends the entries' back-off.
func (q *Queue) Expedite(ctx context.Context, items ...Item) (added int, err error) {
	return q.schedule(ctx, items, true)
}

func (q *Queue) schedule(ctx context.Context, items []Item, expedite bool) (added int, err error) {
	for shard, items := range q.byShard(items) {
		for chunk := range slices.Chunk(items, scheduleChunk) {
			args := append(make([]any, 0, 2+2*len(chunk)), expedite, len(chunk))
			scores := make([]int64, len(chunk))
			for i := range chunk {
				scores[i] = score(chunk[i].At)
				args = append(args, &scores[i], &chunk[i].ID) // pointers spare an allocation each
			}
			for _, item := range chunk {
				if item.Note != "" {
					args = append(args, item.ID, item.Note)
				}
			}
			n, err := q.run(ctx, scheduleScript, shard, args...).Int()
			if err != nil {
				return added, fmt.Errorf("delayqueue: schedule: %w", err)
			}
			added += n
		}
	}
	return added, nil
}

func (q *Queue) byShard(items []Item) [][]Item {
	if len(q.shards) == 1 {
		return [][]Item{items}
	}
	groups := make([][]Item, len(q.shards))
	for _, item := range items {
		shard := q.shardOf(item.ID)
		groups[shard] = append(groups[shard], item)
	}
	return groups
}
