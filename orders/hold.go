package orders

import "time"

// Cause is why Lapse cannot be sure that cancelling is right.
type Cause string

// The causes of a hold on an order. CauseBrake may also hold workers.
const (
	// CauseBrake: many orders became overdue by surprise, as after a bad edit.
	CauseBrake Cause = "brake"
	// CauseRevived: the order may have been cancelled for this deadline before.
	CauseRevived Cause = "revived"
	// CauseRedisLoss: Redis lost data, perhaps with the order's payment unread.
	CauseRedisLoss Cause = "redis_loss"
	// CauseRestore: the database went back in time, perhaps to before the payment.
	CauseRestore Cause = "restore"
	// CauseBadEvent: an event about the order could not be understood.
	CauseBadEvent Cause = "bad_event"
)

// OrderCauses lists those causes.
func OrderCauses() []Cause {
	return []Cause{CauseBrake, CauseRevived, CauseRedisLoss, CauseRestore, CauseBadEvent}
}

// The causes of a hold on workers.
const (
	// CauseSafeguard: the worker lacks a [Safeguard] that the fleet has had.
	CauseSafeguard Cause = "safeguard"
	// CauseCutover: a ledger may not know the shop's open orders yet.
	CauseCutover Cause = "cutover"
)

// Hold keeps an order from being cancelled, or workers from cancelling, until an
// operator approves.
type Hold struct {
	// OrderID is empty for a hold on workers.
	OrderID ID        `json:"order_id,omitempty"`
	Cause   Cause     `json:"cause"`
	Reason  string    `json:"reason"`
	Since   time.Time `json:"since"`
}

// Safeguard is a setting that protects orders or their history. Once a worker has started
// with one, a worker without it is held.
type Safeguard string

// The safeguards. The grace and the timeout count only in ledger mode, which has no brake.
const (
	SafeguardHook    Safeguard = "confirm.url"
	SafeguardPaid    Safeguard = "orders.table.paid"
	SafeguardGrace   Safeguard = "orders.grace"
	SafeguardTimeout Safeguard = "orders.timeout above the default"
	SafeguardHistory Safeguard = "retention.history above the default"
)

// WorkerHold is something that a worker waits to have approved.
type WorkerHold struct {
	Cause Cause
	// Subject tells two holds of one cause apart.
	Subject string
	Reason  string
}
