package consumer

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

// WaitReason is the reason of the failure that is recorded when the confirm
// hook answers "wait".
func WaitReason() string { return hookError{errWait}.Error() }

// BacklogSince is when the oldest event that no worker has finished with was
// published. It is zero if there is none, or if no worker has ever started.
func (f *Fleet) BacklogSince(ctx context.Context) (time.Time, error) {
	progress, err := f.group.Progress(ctx)
	if redis.HasErrorPrefix(err, "NOGROUP") {
		return time.Time{}, nil
	}
	if err != nil || progress.Oldest == "" {
		return time.Time{}, err
	}
	redisNow, err := f.rdb.Time(ctx).Result() // whose clock dates events
	return f.now().Add(progress.Oldest.Time().Sub(redisNow)).UTC(), err
}

// PoisonCount is the length of the poison stream.
func (f *Fleet) PoisonCount(ctx context.Context) (int, error) {
	length, err := f.rdb.XLen(ctx, f.ns.Poison()).Result()
	return int(length), err
}
