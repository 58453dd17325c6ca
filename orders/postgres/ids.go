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

// array spells values as an array literal. Sent as text, one literal serves a
// parameter of whatever array type PostgreSQL infers from the operator's SQL.
func array[T ~string](values []T) string {
	literal := make([]byte, 0, 16*len(values)+2)
	literal = append(literal, '{')
	for i, value := range values {
		if i > 0 {
			literal = append(literal, ',')
		}
		literal = append(literal, '"')
		for _, b := range []byte(value) {
			if b == '"' || b == '\\' {
				literal = append(literal, '\\')
			}
			literal = append(literal, b)
		}
		literal = append(literal, '"')
	}
	return string(append(literal, '}'))
}
