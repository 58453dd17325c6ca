package oncall

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lapse/lapse/internal/store"
	"github.com/lapse/lapse/orders"
)

// countedOutcomes is where a question stops counting history.
const countedOutcomes = 2000

// Question says what will follow from an action that cannot be undone.
type Question struct {
	Lines []string
	// Moot is true if there is nothing to do.
	Moot bool
	// Through marks what the question covers, so that the action leaves alone what came after it.
	Through string
}

func (q *Question) say(format string, args ...any) {
	q.Lines = append(q.Lines, fmt.Sprintf(format, args...))
}

// AskResume comes before [Service.Resume].
func (d *Service) AskResume(ctx context.Context) (q Question, err error) {
	status := d.Status(ctx)
	if status.Database == nil {
		return q, status.Err()
	}
	for _, rule := range d.inScope() {
		s, due := status.Of(rule.rule.RuleName()), "An unknown number of orders"
		if s.Database == nil || !s.Paused {
			continue
		} else if s.Redis != nil {
			due = Count(s.Queue.Due+s.Queue.Leased, "order") // Workers take one more batch before they find the pause.
		}
		q.say("%s came due during the pause of %s. Whatever is overdue and not held will be %s at once, for good.",
			inRule(due, rule.rule.RuleName()), Span(s.age(s.PausedAt)), rule.rule.Done())
	}
	if q.Moot = len(q.Lines) == 0; q.Moot {
		q.say("It is not paused.")
	}
	return q, nil
}

// AskApprove comes before [Service.ApproveThrough].
func (d *Service) AskApprove(ctx context.Context, ids ...orders.ID) (Question, error) {
	a, err := d.Pending(ctx, ids...)
	q := Question{Moot: a.Empty(), Through: exactStamp(a.At)}
	for _, row := range a.Rows() {
		q.Lines = append(q.Lines, row...)
	}
	return q, err
}

// ApproveThrough ends the holds that a [Question] showed, and none that was placed since.
func (d *Service) ApproveThrough(ctx context.Context, through string, ids ...orders.ID) (Approval, error) {
	asked, err := time.Parse(time.RFC3339, through)
	if err != nil {
		return Approval{}, errUnasked
	}
	a, err := d.Pending(ctx, ids...)
	if err != nil {
		return a, err
	}
	for _, hold := range a.Orders {
		if hold.Since.After(asked) {
			return a, InputError{fmt.Errorf("order %q has been held anew since the question, so nothing was approved", hold.OrderID)}
		}
	}
	if asked.Before(a.At) {
		a.At = asked
	}
	return d.Approve(ctx, a)
}

var errUnasked = InputError{errors.New("the question that comes before this was skipped, so nothing was done")}

// AskRetry comes before [Service.Retry] of an order that Lapse was not trying already.
func (d *Service) AskRetry(ctx context.Context, id orders.ID) (q Question, err error) {
	e, err := d.Explain(ctx, id)
	if err != nil {
		return q, err
	}
	if q.Moot = e.State != Overdue && e.State != Unreadable; q.Moot {
		q.say("Order %s is %s, so there is nothing to retry.", inRule(string(id), e.Rule), e.State)
	} else {
		q.say("A worker will look at order %s now, even if it is so old that the sweep leaves it alone. If it is still overdue, it will be %s at once, for good.",
			inRule(string(id), e.Rule), d.rule.Done())
	}
	return q, nil
}

// CanReopen is false if the config does not say how.
func (d *Service) CanReopen() bool {
	mapping := d.all[0].rule.Mapping
	return mapping == nil || mapping.Reopen.Set != ""
}

// AskReopen comes before [Service.Reopen].
func (d *Service) AskReopen(ctx context.Context, ids []orders.ID, since, until time.Time) (q Question, err error) {
	for _, id := range ids {
		q.say("Order %s will be open again.", id)
	}
	if len(ids) == 0 {
		var count string
		count, q.Moot, err = d.countOutcomes(ctx, store.Filter{Since: since, Until: until, Types: []orders.Type{orders.TypeCancelled}}, "cancellation")
		q.say("History has %s from %s until %s.", count, stamp(since), stamp(until))
	}
	if d.ledger() {
		q.say("Reopening gives a new deadline, and announces order.reopened. Taking the stock again is the shop's work.")
	} else {
		q.say("Reopening takes the stock again, and announces order.reopened. It is refused for an order whose stock has been sold.")
	}
	return q, err
}

// AskReplay comes before [Service.Replay].
func (d *Service) AskReplay(ctx context.Context, since time.Time) (q Question, err error) {
	count, none, err := d.countOutcomes(ctx, store.Filter{Since: since}, "outcome")
	q.say("History has %s, of all types, from %s until now.", count, stamp(since))
	q.say("They will be announced on the stream again, under the same event IDs. Nothing is cancelled or given back again.")
	q.Moot = none
	return q, err
}

func (d *Service) countOutcomes(ctx context.Context, filter store.Filter, thing string) (count string, none bool, err error) {
	page, err := d.outcomes(ctx, filter, 0, countedOutcomes)
	if count = Count(len(page.Outcomes), thing); len(page.Outcomes) == countedOutcomes {
		count = "at least " + count
	}
	return count, len(page.Outcomes) == 0, err
}

// AskDrop comes before [Service.DropThrough].
func (d *Service) AskDrop(ctx context.Context, ids []string) (q Question, err error) {
	entries, err := d.findPoisoned(ctx, ids)
	if err != nil {
		return q, err
	}
	for _, e := range entries {
		q.say("The event %s was refused, because: %s", e.ID, e.Reason)
	}
	if q.Through, err = d.fleet.LastPoisoned(ctx); err != nil {
		return q, err
	}
	total := len(entries)
	if len(ids) == 0 {
		total, err = d.fleet.PoisonCount(ctx)
	}
	q.say("%s will be deleted, for good. An order that is held because of one stays held.", Count(total, "event"))
	q.Moot = total == 0
	return q, err
}

// DropThrough deletes the entries that a [Question] showed, and none that came since.
func (d *Service) DropThrough(ctx context.Context, through string, ids []string) (Done, error) {
	if !entryID.MatchString(through) {
		return Done{}, errUnasked
	}
	return d.drop(ctx, ids, through)
}
