package consumer

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/lapse/lapse/orders"
)

// The fields of the owner hash.
const (
	ownerDatabase   = "database"
	ownerCheckpoint = "checkpoint"
	// ownerSubmitted is set once a ledger has taken a payment or a new deadline
	// that is in no stream, and so could not be read again.
	ownerSubmitted = "submitted"
)

// ErrOtherDatabase refuses a worker whose Redis serves another database.
var ErrOtherDatabase = errors.New("redis.url: in this namespace, that Redis serves another database")

// owner is what Redis remembers of the database.
type owner struct {
	checkpoint int64
	submitted  bool
}

// claim makes an unclaimed Redis serve a database, and refuses one that serves another.
func (f *Fleet) claim(ctx context.Context, identity string) (owner, error) {
	pipe := f.rdb.Pipeline()
	pipe.HSetNX(ctx, f.ns.Owner(), ownerDatabase, identity)
	read := pipe.HGetAll(ctx, f.ns.Owner())
	if _, err := pipe.Exec(ctx); err != nil {
		return owner{}, err
	}
	fields := read.Val()
	o := owner{submitted: fields[ownerSubmitted] != ""}
	o.checkpoint, _ = strconv.ParseInt(fields[ownerCheckpoint], 10, 64)
	return o, serves(fields[ownerDatabase], identity)
}

func serves(owner, identity string) error {
	if owner == "" || owner == identity {
		return nil
	}
	return fmt.Errorf("%w than postgres.url names; give each deployment a Redis or a namespace of its own, "+
		"or, if this database replaces the other for good, stop the workers and run `lapse adopt`", ErrOtherDatabase)
}

// Serves returns [ErrOtherDatabase] if the namespace's keys belong to a database
// with another identity. It changes nothing.
func (f *Fleet) Serves(ctx context.Context, identity string) error {
	owner, err := f.rdb.HGet(ctx, f.ns.Owner(), ownerDatabase).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return err
	}
	return serves(owner, identity)
}

// Adopt hands the namespace's keys over to the database that gave the pulse. No
// worker may be running. A ledger then counts as restored, since it has not seen
// what the other one took in and announced.
func (f *Fleet) Adopt(ctx context.Context, pulse orders.Pulse, ledger bool) error {
	if err := f.Serves(ctx, pulse.Identity); !errors.Is(err, ErrOtherDatabase) {
		return err
	}
	checkpoint := pulse.Checkpoint.Number
	if ledger {
		checkpoint++
	}
	return f.rdb.HSet(ctx, f.ns.Owner(), ownerDatabase, pulse.Identity, ownerCheckpoint, checkpoint).Err()
}
