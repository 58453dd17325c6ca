package orders

import (
	"encoding/json"
	"time"
)

// Outcome is what Lapse announces about an order: [TypeCancelled] or [TypePaidLate].
type Outcome struct {
	// ID is the same each time that this outcome is announced.
	ID      string    `json:"id"`
	Type    Type      `json:"type"`
	OrderID ID        `json:"order_id"`
	At      time.Time `json:"at"`
	// Deadline is the deadline that the order missed, without any grace.
	Deadline time.Time `json:"deadline"`
	// Traceparent is the W3C context of the order's timeout trace, if that was
	// sampled. On the stream it travels in the message's metadata.
	Traceparent string `json:"-"`
}

// MarshalJSON writes o as the payload of a Watermill message. It formats the
// times itself, because encoding/json takes longer over one than over all the rest.
func (o Outcome) MarshalJSON() ([]byte, error) {
	return json.Marshal(&struct {
		ID       string `json:"id"`
		Type     Type   `json:"type"`
		OrderID  ID     `json:"order_id"`
		At       string `json:"at"`
		Deadline string `json:"deadline"`
	}{o.ID, o.Type, o.OrderID, o.At.Format(time.RFC3339Nano), o.Deadline.Format(time.RFC3339Nano)})
}
