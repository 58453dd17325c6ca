package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lapse/lapse/orders"
)

// giveUpAfter is how long a call keeps meeting contention without one success
// before it calls the remaining orders busy.
const giveUpAfter = time.Second

// search finds the orders that make a transaction fail, so that the others get through.
//
// A part that fails is split, until the order at fault stands alone; savepoints would
// not do, because a deferred constraint fails only at commit. Where many orders fail,
// that would take two transactions for each, so one trial sorts them out instead.
type search struct {
	// try fills in the verdicts of a part, or fails.
	try func(Part) error
	// step is what a trial does to each order in the place of try, if anything can.
	step Step
	// pace, if set, sizes the parts. The search then sets aside the orders that a
	// brief trial does not reach, since others are waiting for its turn to end.
	pace *pace
	// suspect is true if the orders have failed before.
	suspect bool

	store *Store
	began time.Time
	todo  []Part
	// sound and failed count the orders that splitting has sorted out.
	sound, failed  int
	checked, tried bool
}

// isolate returns a verdict per ID. On error, the orders that it has not reached have an empty result.
func (s *Store) isolate(ctx context.Context, ids []orders.ID, search search) ([]Verdict, error) {
	verdicts, all := make([]Verdict, len(ids)), make(Part, 0, len(ids))
	schema := s.engine.Schema()
	for i, id := range ids {
		if verdicts[i].ID = id; schema.fits(id) {
			all = append(all, &verdicts[i])
		} else {
			verdicts[i].Result = Unknown
		}
	}
	search.store, search.began, search.todo = s, time.Now(), []Part{all}
	return verdicts, search.run(ctx)
}

func (s *search) run(ctx context.Context) error {
	for progress := time.Now(); len(s.todo) > 0; {
		p := s.next()
		if len(p) == 0 {
			continue
		}
		began := time.Now()
		err := s.try(p)
		if err == nil {
			s.sound, progress = s.sound+len(p), time.Now()
			continue
		}

		p = p.undecided()
		gaveWay, contended := errors.AsType[*Contention](err)
		switch contended = contended || s.store.is(err, LockedOut); {
		case ctx.Err() != nil || !contended && !s.store.ordersFault(err):
			return err
		case !contended:
			if err := s.afterFailure(ctx, p, err, began); err != nil {
				return err
			}
		case time.Since(progress) > giveUpAfter:
			s.setAside(s.takeAll(p), err)
		case len(p) == 1:
			p[0].Result = Busy
		case s.waitedInMapping(gaveWay) && !s.tried:
			s.sortOut(ctx, p, err)
		default:
			if s.pace != nil {
				s.pace.shrink(len(p))
			}
			s.todo = append(s.todo, split(p, 2)...)
		}
	}
	return nil
}

// waitedInMapping reports whether `cancel`, `then` or a trigger waited for a row of the shop's.
func (s *search) waitedInMapping(c *Contention) bool {
	return c != nil && !c.Early && c.Waited == 0 && s.store.is(c.Cause, LockedOut)
}

func (s *search) next() Part {
	p, size := s.todo[0], largestBatch
	if s.pace != nil {
		size = s.pace.batchSize()
	}
	if len(p) > size {
		p, s.todo[0] = p[:size], p[size:]
	} else {
		s.todo = s.todo[1:]
	}
	return p
}

// afterFailure deals with a part whose transaction began at a time and raised an error.
func (s *search) afterFailure(ctx context.Context, p Part, cause error, began time.Time) error {
	if !s.checked {
		s.checked = true
		if changed, err := s.store.recheckMapping(ctx, began); err != nil || changed {
			s.todo = slices.Insert(s.todo, 0, p)
			return err
		}
	}
	switch many := s.suspect || dense(s.failed, s.sound); {
	case len(p) == 1 && s.store.is(cause, Unencodable): // no row can have this ID
		p[0].Result = Unknown
	case len(p) == 1:
		p[0].Result, p[0].Err = Failed, s.store.inOwnWords(cause)
		s.failed++
	case s.store.is(cause, TimedOut):
		// Each level costs a whole timeout, so there are few, and the other parts go first.
		s.todo = append(s.todo, split(p, 16)...)
	case many && !s.tried && s.step != "":
		s.sortOut(ctx, p, cause)
	case many && s.pace != nil:
		s.setAside(s.takeAll(p), cause)
	default:
		s.todo = slices.Insert(s.todo, 0, split(p, 2)...)
	}
	return nil
}

// dense reports whether so many orders fail that a trial is cheaper than splitting.
func dense(failed, sound int) bool { return failed >= 3 && 50*failed > sound }

// sortOut has a trial find the orders at fault, among p and all that are left to do.
func (s *search) sortOut(ctx context.Context, p Part, cause error) {
	all := s.takeAll(p)
	// A trial may not reach every order. Retries keep their sequence, so that each gets its
	// turn, and their trials go on for as long as it took to get here, or a slow database
	// would do little else. Of other orders, those that came due last can still be on time.
	var long time.Duration
	if s.suspect {
		long = time.Since(s.began)
	} else {
		slices.Reverse(all)
	}
	reached := s.store.trials(ctx, all, s.step, long)
	passed, rest := all[:reached].undecided(), all[reached:]
	if s.pace != nil && dense(reached-len(passed), len(passed)) {
		s.setAside(rest, cause)
		rest = nil
	}
	s.todo = []Part{passed, rest}
	s.tried, s.suspect, s.sound, s.failed = true, false, 0, 0
}

func (s *search) takeAll(p Part) Part {
	all := slices.Concat(slices.Insert(s.todo, 0, p)...)
	s.todo = nil
	return all
}

func split(p Part, ways int) []Part {
	return slices.Collect(slices.Chunk(p, max(1, (len(p)+ways-1)/ways)))
}

// setAside gives up on orders that were in a batch that failed, or gave way.
func (s *search) setAside(p Part, cause error) {
	_, contended := errors.AsType[*Contention](cause)
	for _, v := range p {
		if v.Result = Busy; !contended && !s.store.is(cause, LockedOut) {
			v.Result, v.Err = Failed, ErrSetAside
		}
	}
}
