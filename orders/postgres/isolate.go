package postgres

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lapse/lapse/orders"
)

// giveUpAfter is how long a call keeps meeting contention without one success
// before it calls the remaining orders busy.
const giveUpAfter = time.Second

// ErrLocked says that the mapping cannot be used, or checked, until a lock on a whole table is released.
var ErrLocked = errors.New("a table that the mapping reads is locked")

// refusal is a fault of a mapping that shows only on certain orders.
type refusal string

func (r refusal) Error() string { return string(r) }

// contention is a transaction's giving way to whoever holds a row that it needs.
type contention struct {
	cause error
	// waited is the lock timeout that was in force.
	waited time.Duration
	// early is true if it happened before the batch had taken its turn.
	early bool
}

func (c *contention) Error() string { return "gave way to the shop: " + c.cause.Error() }

func lockedOut(err error) bool {
	return hasCode(err, "55P03", "40P01", "40001") // lock timeout, deadlock, row moved
}

func timedOut(err error) bool { return hasCode(err, "57014") }

// ordersFault reports whether err may be caused by one order of a batch.
func ordersFault(err error) bool {
	_, raised := errors.AsType[*pgconn.PgError](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, refused := errors.AsType[refusal](err)
	return refused || raised && !connecting && !Unavailable(err)
}

// part is some of a call's verdicts, to be filled in by one transaction.
type part []*orders.Verdict

func (p part) ids() []orders.ID {
	ids := make([]orders.ID, len(p))
	for i, v := range p {
		ids[i] = v.ID
	}
	return ids
}

// isolate fills in a verdict per ID through try. A part that fails is split,
// until the order at fault stands alone; savepoints would not do, because a
// deferred constraint fails only at commit. Parts that failed go to the back,
// so sound orders do not wait for the search. After an error, the verdicts that
// were not reached have no standing.
func (s *Store) isolate(ctx context.Context, ids []orders.ID, size func() int, try func(part) error) ([]orders.Verdict, error) {
	verdicts, all := make([]orders.Verdict, len(ids)), make(part, 0, len(ids))
	for i, id := range ids {
		verdicts[i].ID = id
		if _, err := s.Canonical(id); err != nil {
			verdicts[i].Standing = orders.Unknown
		} else {
			all = append(all, &verdicts[i])
		}
	}

	progress, checked := time.Now(), false
	for todo := []part{all}; len(todo) > 0; {
		p := todo[0]
		if n := size(); len(p) > n {
			p, todo[0] = p[:n], p[n:]
		} else if todo = todo[1:]; len(p) == 0 {
			continue
		}

		err := try(p)
		if unfit(err) && !checked {
			if err := s.checkFit(ctx); err != nil {
				return verdicts, err
			}
			checked = true
		}
		_, contended := errors.AsType[*contention](err)
		contended = contended || lockedOut(err)
		switch {
		case err == nil:
			progress = time.Now()
		case ctx.Err() != nil || !contended && !ordersFault(err):
			return verdicts, err
		case contended && time.Since(progress) > giveUpAfter:
			for _, v := range slices.Concat(append(todo, p)...) {
				v.Standing = orders.Busy
			}
			return verdicts, nil
		case len(p) > 1:
			ways := 2
			if timedOut(err) { // each level of this search costs a whole timeout
				ways = 16
			}
			todo = slices.AppendSeq(todo, slices.Chunk(p, (len(p)+ways-1)/ways))
		case contended:
			p[0].Standing = orders.Busy
		default:
			p[0].Standing, p[0].Err = orders.Failed, err
		}
	}
	return verdicts, nil
}
