package consumer

import (
	"context"
	"errors"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"go.opentelemetry.io/otel/trace"

	"github.com/lapse/lapse/internal/run/stream"
	"github.com/lapse/lapse/orders"
)

const (
	// lastRelay is how long a stopping worker goes on announcing.
	lastRelay = 3 * time.Second
	// Announcing this many takes a lane, so that a fleet cancels no faster than it can announce.
	manyOutcomes = 200
)

// relay announces unsent history whenever it is woken, and once more after ctx
// ends. What it fails to send stays unsent, and the next heartbeat wakes it again.
//
// One relay cannot keep up with all the lanes that cancel a backlog, so a second
// is woken while the first is behind.
func (w *Worker) relay(ctx context.Context, wake signal) {
	sending, cancel := context.WithCancel(w.working)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastRelay, cancel) })()

	for last := false; !last; {
		select {
		case <-wake:
		case <-ctx.Done():
			last = true
		}
		for more := true; more && !w.mismatched.Load(); {
			w.offerToWebhooks(sending)
			var err error
			if more, err = w.relayBatch(sending, ctx); more {
				w.behind.raise()
			}
			w.undelivered.raise() // Until now, the relay's locks would have hidden these outcomes.
			w.warnThrottled(sending, "announce outcomes", err)
		}
	}
}

// relayBatch announces some history once the stream has room for it. It gives up
// waiting for room when running ends; the outcomes are safe in history.
func (w *Worker) relayBatch(ctx, running context.Context) (more bool, err error) {
	poll := stream.Backoff{First: 5 * time.Millisecond, Most: heartbeatEvery}
	for polls := 0; !w.mismatched.Load(); polls++ {
		// Asking first spares the database a transaction that would be rolled back.
		if err = w.ensureRoom(ctx, 1); err == nil {
			more, err = w.unpaid.store.Relay(ctx, w.announce)
		}
		if !errors.Is(err, errNoRoom) {
			return more, err
		}
		if !stream.Sleep(running, poll.After(polls)) {
			break
		}
	}
	return false, nil
}

func (w *Worker) announce(ctx context.Context, outcomes []orders.Outcome) (err error) {
	if err := w.ensureRoom(ctx, len(outcomes)); err != nil {
		return err
	}
	if !w.allowance.begin(len(outcomes)) {
		return errNoRoom
	}
	defer w.allowance.finish(len(outcomes))
	for _, r := range w.rules {
		if len(outcomes) >= manyOutcomes && r.info.Rule == outcomes[0].Rule {
			leave := r.joinLane(ctx)
			defer leave(0)
		}
	}

	var spans []trace.Span
	defer func() {
		for _, span := range spans {
			end(span, err)
		}
	}()
	messages := make([]*message.Message, len(outcomes))
	for i, outcome := range outcomes {
		payload, err := outcomes[i].Payload()
		if err != nil {
			return err
		}
		messages[i] = &message.Message{UUID: outcome.ID, Payload: payload}
		if outcome.Traceparent != "" {
			span := w.traceAnnouncement(outcome)
			messages[i].Metadata = message.Metadata{"traceparent": traceparentOf(span)}
			spans = append(spans, span)
		}
	}
	if err := stream.NewPublisher(w.cfg.Redis).PublishContext(ctx, w.ns.Outcomes(), messages...); err != nil {
		return err
	}
	w.meters.announced(ctx, outcomes)
	defer w.worked.raise()
	// Without this count, a loss of these entries could pass unnoticed. So if it fails, they
	// stay unsent and are announced again. The next heartbeat deals with a loss that it shows.
	_, err = w.outcomes.Count(ctx)
	return err
}
