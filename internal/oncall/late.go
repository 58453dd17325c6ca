package oncall

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/lapse/lapse/consumer"
	"github.com/lapse/lapse/orders"
)

// settling is how long an order may be known to be overdue before it counts as late.
// One that turns up long past its deadline is still cancelled within moments.
const settling = 3 * time.Second

// Late is the most overdue order that Lapse knows of and does not hold.
type Late struct {
	OrderID orders.ID `json:"order_id"`
	// Due is its deadline plus grace, or if its row cannot be read, since when it has been seen overdue.
	Due time.Time `json:"due"`
}

// findLate reads the rows of the orders that the sweep and the workers have seen
// overdue. The queue cannot tell how late they are: it has each under its next try.
func (d *Desk) findLate(ctx context.Context, s Status) (late *Late) {
	if s.Database == nil {
		return nil
	}
	var ids []orders.ID
	stalled := map[orders.ID]time.Time{}
	if s.Redis != nil {
		for _, w := range s.Workers {
			for _, stall := range w.Stalled {
				if s.age(stall.Since) > settling {
					ids, stalled[stall.OrderID] = append(ids, stall.OrderID), stall.Since
				}
			}
		}
	}
	if s.OldestSwept != "" && s.age(s.OldestSweptSince) > settling {
		ids = append(ids, s.OldestSwept)
	}
	if len(ids) == 0 {
		return nil
	}

	verdicts := make([]orders.Verdict, len(ids))
	if store, err := d.mapped.open(ctx); err == nil {
		verdicts, _ = store.Inspect(ctx, ids) // those that it could not read have no standing
	}
	for i, v := range verdicts {
		// If the row cannot be read, a worker's word is fresh enough, and the last sweep's is not.
		due := stalled[ids[i]]
		if v.Standing == orders.Overdue && v.Obstacle != orders.Held {
			due = v.Deadline.Add(d.grace())
		} else if due.IsZero() || v.Standing != "" && v.Standing != orders.Busy {
			continue
		}
		if late == nil || due.Before(late.Due) {
			late = &Late{OrderID: ids[i], Due: due.UTC()}
		}
	}
	return late
}

// whyLate names what an overdue order is waiting for, as far as that can be found. It follows "because".
func (d *Desk) whyLate(ctx context.Context, id orders.ID) string {
	store, err := d.own.open(ctx)
	if err != nil {
		return ""
	}
	if failure, _ := store.Failure(ctx, id); failure != nil && failure.Reason == consumer.WaitReason() {
		return "the confirm hook answers wait"
	} else if failure != nil {
		return "it fails with: " + failure.Reason
	}
	if blocker := d.blocker(ctx); blocker != "" {
		return blocker
	}
	entry, _ := d.lookUp(ctx, id)
	if lock, _ := d.holder(ctx, id); lock != nil && (entry == nil || !entry.Leased) {
		return "its lock is held by " + lock.holder()
	}
	return ""
}

// blocker describes the database session that is most likely in the way, or is empty.
func (d *Desk) blocker(ctx context.Context) string {
	store, err := d.own.open(ctx)
	if err != nil {
		return ""
	}
	blockers, _ := store.Blockers(ctx, d.cfg.Store().Mapping)
	if len(blockers) == 0 {
		return ""
	}
	b, what := blockers[0], "rows of "
	if b.WholeTable {
		what = "all of "
	}
	return fmt.Sprintf("the PostgreSQL session with pid %d (user %s, application %s, %s) has locked %s%s",
		b.PID, cmp.Or(b.User, "unknown"), cmp.Or(b.Application, "unnamed"), cmp.Or(b.State, "state hidden"), what, b.Table)
}

// blockedFor is [Status.Lateness], unless a failure explains as much.
func (s Status) blockedFor() time.Duration {
	if late := s.Lateness(); late > s.FailureAge() {
		return late
	}
	return 0
}
