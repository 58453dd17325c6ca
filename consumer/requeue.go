package consumer

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/lapse/lapse/internal/stream"
)

// firstID is the field in which a requeued entry keeps the ID that it first had.
const firstID = "_lapse_first_id"

// published is when an entry first reached the events stream. A timeout counts
// from then and the later of two deadlines wins by it, so requeueing must not move it.
func published(entry *stream.Entry) time.Time {
	return stream.EntryID(cmp.Or(entry.Field(firstID), entry.ID)).Time()
}

// Poisoned is an entry of the poison stream.
type Poisoned struct {
	// ID is its ID in the poison stream.
	ID     string
	Reason string
	// Published is when the shop sent it.
	Published time.Time
	// Fields are as the shop sent them.
	Fields map[string]string

	first string
}

// Poisoned lists up to limit entries of the poison stream, from one ID to
// another as XRANGE spells them.
func (f *Fleet) Poisoned(ctx context.Context, start, end string, limit int) ([]Poisoned, error) {
	messages, err := f.rdb.XRangeN(ctx, f.ns.Poison(), start, end, int64(limit)).Result()
	list := make([]Poisoned, len(messages))
	for i, message := range messages {
		entry := stream.Entry{XMessage: message}
		p := Poisoned{ID: entry.ID, Reason: entry.Field(PoisonReason), Fields: map[string]string{}}
		p.first = cmp.Or(entry.Field(firstID), entry.Field(PoisonSource), entry.ID)
		p.Published = stream.EntryID(p.first).Time().UTC().Truncate(time.Millisecond)
		for name := range entry.Values {
			if name != PoisonReason && name != PoisonSource && name != firstID {
				p.Fields[name] = entry.Field(name)
			}
		}
		list[i] = p
	}
	return list, err
}

// LastPoisoned is the ID of the poison stream's newest entry, or "" if it is empty.
func (f *Fleet) LastPoisoned(ctx context.Context) (string, error) {
	last, err := f.rdb.XRevRangeN(ctx, f.ns.Poison(), "+", "-", 1).Result()
	if len(last) == 0 {
		return "", err
	}
	return last[0].ID, nil
}

// Requeue moves entries back to the events stream. They are deleted only once
// they are there, so a failure may repeat an event, which is harmless, but never loses one.
func (f *Fleet) Requeue(ctx context.Context, entries []Poisoned) error {
	pipe := f.rdb.Pipeline()
	for _, p := range entries {
		values := maps.Clone(p.Fields)
		values[firstID] = p.first
		pipe.XAdd(ctx, &redis.XAddArgs{Stream: f.ns.Events(), Values: values})
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	return f.Discard(ctx, entries)
}

// Discard deletes entries from the poison stream.
func (f *Fleet) Discard(ctx context.Context, entries []Poisoned) error {
	if len(entries) == 0 {
		return nil
	}
	ids := make([]string, len(entries))
	for i, p := range entries {
		ids[i] = p.ID
	}
	return f.rdb.XDel(ctx, f.ns.Poison(), ids...).Err()
}
