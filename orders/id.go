package orders

import (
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
