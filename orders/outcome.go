package orders

import (
	"time"

	"github.com/segmentio/encoding/json"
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

// Payload is o as the JSON of a Watermill message.
func (o *Outcome) Payload() ([]byte, error) { return json.Marshal(o) }
