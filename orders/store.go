package orders

import "time"

// Terms are the facts about a store that shape a worker's behaviour. They do
// not change while it is open.
type Terms struct {
	Namespace Namespace
	// Ledger is true when events are the truth about orders, and false when
	// the shop's own table is.
	Ledger bool
	// ShopCancels is true when the mapping has no cancel, so that only a
	// confirm hook can cancel an order.
	ShopCancels bool
	// Unguarded names the tables that the mapping reads to tell whether an order
	// is paid, if a write to them might not lock the order's row.
	Unguarded string
	// Grace is added to every deadline.
	Grace time.Duration
	// Fingerprint differs between stores that would treat an order differently.
	Fingerprint string
}

// Pulse is what the database tells each worker a few times a second.
type Pulse struct {
	// Now is the database's clock.
	Now    time.Time
	Paused bool
	// Unsent is true when some outcome waits to be announced.
	Unsent bool
	// Epoch identifies the Redis data that the workers last agreed on.
	Epoch string
	// OtherMode is true if the namespace is in use as a ledger and this store
	// has a mapping, or the other way round.
	OtherMode bool
}

// RedisLoss describes a change of epoch: Redis was flushed, restarted or replaced.
type RedisLoss struct {
	From, To string
	// Reannounce is how far back from the last announcement to announce again.
	Reannounce time.Duration
	// Hold stops the ledger's known orders from being cancelled until an
	// operator resumes, because their payments may have been lost unread.
	Hold bool
}

// Page is one step of a sweep over the unpaid orders, in the order of their IDs.
type Page struct {
	// Verdicts are Overdue, Later or Failed.
	Verdicts []Verdict
	// LeftAlone counts the overdue orders whose deadline is before `since`.
	LeftAlone int
	// Next is where the next page starts; it is empty after the last one.
	Next ID
}

// Failure is why an order has not been dealt with.
type Failure struct {
	OrderID ID     `json:"order_id"`
	Reason  string `json:"reason"`
	// Hook is true when the confirm hook failed or answered "wait".
	Hook bool `json:"hook"`
}

// Status is where an order in the ledger stands.
type Status string

// The statuses of an order in the ledger.
const (
	StatusPending   Status = "pending"
	StatusPaid      Status = "paid"
	StatusCancelled Status = "cancelled"
)

// State is what the ledger knows of an order.
type State struct {
	OrderID ID     `json:"order_id"`
	Status  Status `json:"status"`
	// Created is false while only other events have named the order. It does
	// not time out until it is created.
	Created  bool      `json:"created"`
	Deadline time.Time `json:"deadline,omitzero"`
	// Paid is also true for a cancelled order whose money came late.
	Paid bool `json:"paid"`
	// Held is why a pending order will not be cancelled until an operator says so.
	Held string `json:"held,omitempty"`
}

// Record is a store's answer to one event: the order's state afterwards, in
// ledger mode, and when to look at the order, or zero if there is no need.
type Record struct {
	State  State
	LookAt time.Time
}
