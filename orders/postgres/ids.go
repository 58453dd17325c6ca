package postgres

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/lapse/lapse/orders"
)

// idType spells an ID the way PostgreSQL prints a value of the ID's column, or
// reports that it is not such a value.
type idType func(string) (canonical string, ok bool)

func idTypeOf(name string) idType {
	integer := func(bits int) idType {
		return func(id string) (string, bool) {
			n, err := strconv.ParseInt(id, 10, bits)
			if err == nil && id[0] > '0' { // no sign, and no leading zero
				return id, true
			}
			return strconv.FormatInt(n, 10), err == nil
		}
	}
	switch name[strings.LastIndexByte(name, '.')+1:] {
	case "smallint":
		return integer(16)
	case "integer":
		return integer(32)
	case "bigint":
		return integer(64)
	case "uuid":
		return func(id string) (string, bool) {
			u, err := uuid.Parse(id)
			return u.String(), err == nil
		}
	case "bpchar":
		return func(id string) (string, bool) { return strings.TrimRight(id, " "), strings.Trim(id, " ") != "" }
	case "text", "character varying", "citext":
		return func(id string) (string, bool) { return id, true }
	}
	return nil
}

// Canonical returns the one spelling under which an order is queued and locked:
// 007 and 7 are the same row of an integer column. It refuses an ID that the
// column could not hold, which would fail the statement for its whole batch.
func (s *Store) Canonical(id orders.ID) (orders.ID, error) {
	if err := id.Validate(); err != nil {
		return "", err
	}
	canonical, ok := s.ids(string(id))
	if !ok {
		return "", fmt.Errorf("order_id %q is not a valid %s, the type of the orders table's ID", id, s.IDType)
	}
	return orders.ID(canonical), nil
}

var arrayEscapes = strings.NewReplacer(`"`, `\"`, `\`, `\\`)

// array spells values as an array literal. Sent as text, one literal serves a
// parameter of whatever array type PostgreSQL infers from the operator's SQL.
func array[T ~string](values []T) string {
	size := len("{}")
	for _, value := range values {
		size += len(value) + len(`"",`)
	}
	var literal strings.Builder
	literal.Grow(size)
	literal.WriteByte('{')
	for i, value := range values {
		if i > 0 {
			literal.WriteByte(',')
		}
		literal.WriteByte('"')
		literal.WriteString(arrayEscapes.Replace(string(value)))
		literal.WriteByte('"')
	}
	literal.WriteByte('}')
	return literal.String()
}
