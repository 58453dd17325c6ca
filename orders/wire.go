package orders

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"
)

// MaxEventSize is the largest event that Lapse parses, in bytes.
const MaxEventSize = 64 << 10

// Fields is an event as text, the way a stream entry or a file holds it.
type Fields struct {
	Type     string `json:"type"`
	OrderID  string `json:"order_id"`
	Deadline string `json:"deadline,omitempty"`
	Timeout  string `json:"timeout,omitempty"`
}

// Event parses and validates the fields. Even with an error, the result holds
// the order's ID as far as it could be read.
func (f Fields) Event() (Event, error) {
	e := Event{Type: Type(f.Type), OrderID: ID(f.OrderID)}
	var err error
	if f.Deadline != "" {
		// RFC 3339 allows a space for the T, and lower case; Go's layout does not.
		text := strings.Replace(strings.ToUpper(f.Deadline), " ", "T", 1)
		if e.Deadline, err = time.Parse(time.RFC3339, text); err != nil {
			return e, fmt.Errorf("deadline %.60q is not an RFC 3339 time with an offset, such as 2027-01-04T12:00:00Z", f.Deadline)
		}
	}
	if f.Timeout != "" {
		if e.Timeout, err = ParseDuration(f.Timeout); err != nil {
			return e, fmt.Errorf("timeout %w", err)
		}
		e.Timeout = max(e.Timeout, time.Nanosecond) // "0s" means at once, not "none given"
	}
	return e, e.Validate()
}

// Fields spells e as text.
func (e Event) Fields() Fields {
	f := Fields{Type: string(e.Type), OrderID: string(e.OrderID)}
	if !e.Deadline.IsZero() {
		f.Deadline = e.Deadline.UTC().Format(time.RFC3339Nano)
	}
	if e.Timeout != 0 {
		f.Timeout = e.Timeout.String()
	}
	return f
}

// MarshalJSON writes e as the payload of a Watermill message.
func (e Event) MarshalJSON() ([]byte, error) { return json.Marshal(new(e.Fields())) }

// UnmarshalJSON is [ParseEvent] for encoding/json.
func (e *Event) UnmarshalJSON(data []byte) (err error) {
	*e, err = ParseEvent(data)
	return err
}

// ParseEvent reads an event's JSON form. Even with an error, the result holds
// the order's ID if that much could be read.
func ParseEvent(data []byte) (Event, error) {
	fields, err := ParseFields(data)
	if err != nil {
		return Event{OrderID: ID(fields.OrderID)}, err
	}
	return fields.Event()
}

// ParseFields is the first half of [ParseEvent]: it reads the JSON, and leaves
// the values as text.
func ParseFields(data []byte) (Fields, error) {
	if len(data) > MaxEventSize {
		return Fields{}, fmt.Errorf("the event is %d bytes long; the limit is %d", len(data), MaxEventSize)
	}
	if start := bytes.TrimSpace(data); !bytes.HasPrefix(start, []byte("{")) {
		return Fields{}, errors.New("the event is not a JSON object")
	}
	// Each field is read on its own, so that a wrong one does not hide the ID.
	var raw struct {
		Type     json.RawMessage `json:"type"`
		OrderID  json.RawMessage `json:"order_id"`
		Deadline json.RawMessage `json:"deadline"`
		Timeout  json.RawMessage `json:"timeout"`
	}
	rest, err := json.Parse(data, &raw, json.DontCopyRawMessage)
	if err != nil {
		return Fields{}, fmt.Errorf("the event is not JSON: %w", err)
	}
	var id ID
	if err := id.UnmarshalJSON(raw.OrderID); err != nil {
		return Fields{}, err
	}
	if len(rest) > 0 {
		return Fields{OrderID: string(id)}, errors.New("the event is not JSON: text follows the object")
	}
	text := func(name string, value json.RawMessage) string {
		if len(value) > 0 && value[0] == '"' {
			return unquote(value)
		}
		if len(value) > 0 && string(value) != "null" {
			err = fmt.Errorf("%s %.60s is not a JSON string", name, value)
		}
		return ""
	}
	fields := Fields{text("type", raw.Type), string(id), text("deadline", raw.Deadline), text("timeout", raw.Timeout)}
	return fields, err
}

// unquote takes a string that the decoder has already found to be well formed.
func unquote(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	return string(json.RawValue(quoted).Unquote())
}
