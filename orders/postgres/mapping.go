package postgres

import (
	"fmt"
	"slices"
	"strings"
)

// Mapping says where a shop's orders are and how to cancel one. Every field is
// SQL, used as written, in which the order's row is called o. It is the
// operator's code: values from events only ever reach it as parameters.
type Mapping struct {
	// Table is the orders table, such as shop.orders or "Order".
	Table string
	// ID is a unique column of an integer, text or uuid type.
	ID string
	// Unpaid is true while the order is open and no money has arrived.
	Unpaid string
	// Deadline is a timestamptz. NULL means never.
	Deadline string
	// Cancel is the SET list of the UPDATE that cancels. If it is empty, the
	// confirm hook cancels, and the store records that once Unpaid is false.
	Cancel string
	// Paid, optional, is true once money has arrived, also after a cancellation.
	Paid string
	// Then runs once per order, with its ID as $1, in the transaction that cancels.
	Then []string
	// Release lists the counters to give back, in the transaction that cancels.
	Release []Release
	// PaymentsLockOrder is the operator's word that every payment locks the
	// order's row and tests that it is open, so that no [Guard] is needed.
	PaymentsLockOrder bool
}

// Release is a counter, such as stock, to which cancelled orders give back.
type Release struct {
	Table string
	// Key names the columns that identify a row of Table.
	Key    []string
	Column string
	// Amounts selects the key's columns and then an amount to add, for the
	// orders whose IDs are in the array $1. It runs just before Cancel.
	Amounts string
}

// MappingError is a part of a [Mapping] that cannot work.
type MappingError struct {
	// Key names the part as the config file does, such as "release[0].amounts".
	Key string
	Err error
}

func (e *MappingError) Error() string { return fmt.Sprintf("orders.table.%s: %v", e.Key, e.Err) }

func (e *MappingError) Unwrap() error { return e.Err }

func refuse(key, format string, args ...any) error {
	return &MappingError{Key: key, Err: fmt.Errorf(format, args...)}
}

// tidied returns a copy without the white space and semicolons that people type
// around SQL, or an error if a part is missing.
func (m Mapping) tidied() (Mapping, error) {
	var missing error
	need := func(key string, sql *string) {
		if *sql = strings.Trim(*sql, "; \t\r\n"); *sql == "" && key != "" && missing == nil {
			missing = refuse(key, "missing")
		}
	}
	need("name", &m.Table)
	need("id", &m.ID)
	need("unpaid", &m.Unpaid)
	need("deadline", &m.Deadline)
	need("", &m.Cancel)
	need("", &m.Paid)
	m.ID = strings.TrimPrefix(m.ID, "o.")
	m.Then, m.Release = slices.Clone(m.Then), slices.Clone(m.Release)
	for i := range m.Then {
		need(fmt.Sprintf("then[%d]", i), &m.Then[i])
	}
	for i := range m.Release {
		r, key := &m.Release[i], fmt.Sprintf("release[%d].", i)
		need(key+"table", &r.Table)
		need(key+"key", new(strings.Join(r.Key, "")))
		need(key+"column", &r.Column)
		need(key+"amounts", &r.Amounts)
	}
	return m, missing
}

// ledgerMapping makes ledger mode table mode on a table of our own.
func ledgerMapping(schema string) Mapping {
	return Mapping{
		Table: schema + ".ledger",
		ID:    "id",
		// A pending order that has been created is never idle.
		Unpaid:   "o.idle_since IS NULL",
		Deadline: "coalesce(o.changed_deadline, o.created_deadline)",
		Cancel:   "status = 'cancelled', idle_since = clock_timestamp()",
		Paid:     "o.paid_at IS NOT NULL",

		PaymentsLockOrder: true,
	}
}
