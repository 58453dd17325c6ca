package orders

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// MaxIDLength is the longest order ID, in bytes.
const MaxIDLength = 255

// ID names an order. It is always text, whatever the type of the shop's column.
type ID string

// Validate reports why id cannot name an order in any store.
func (id ID) Validate() error {
	switch {
	case id == "":
		return errors.New("order_id is missing")
	case len(id) > MaxIDLength:
		return fmt.Errorf("order_id is %d bytes long; the limit is %d", len(id), MaxIDLength)
	case !utf8.ValidString(string(id)) || strings.ContainsRune(string(id), 0):
		return fmt.Errorf("order_id %q is not text: it holds a NUL or invalid UTF-8", id)
	}
	return nil
}

// UnmarshalJSON takes a JSON string, or an integer digit for digit.
func (id *ID) UnmarshalJSON(raw []byte) error {
	switch {
	case len(raw) == 0 || string(raw) == "null":
	case !utf8.Valid(raw): // Unmarshal would mend it into another order's ID
		return errors.New("order_id is not valid UTF-8")
	case raw[0] == '"':
		*id = ID(unquote(raw))
	case len(bytes.Trim(raw, "-0123456789")) == 0:
		*id = ID(raw)
	default:
		return fmt.Errorf("order_id %.60s is neither a string nor an integer", raw)
	}
	return nil
}
