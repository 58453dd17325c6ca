package shop

import (
	"context"
	_ "embed"
	"time"
)

//go:embed audit.sql
var auditSQL string

// Audit is the state of the shop's books, read from its own tables alone.
type Audit struct {
	Pending, Paid, Cancelled int64

	// Each of these should be zero.
	PaidButCancelled, CancelledEarly, SettledTwice, UnbalancedSKUs, CouponsNotFreed int64

	MedianLateness, P99Lateness, WorstLateness time.Duration
}

// Audit reads the books in one snapshot.
func (s Shop) Audit(ctx context.Context) (a Audit, err error) {
	err = s.DB.QueryRow(ctx, auditSQL).Scan(&a.Pending, &a.Paid, &a.Cancelled,
		&a.PaidButCancelled, &a.CancelledEarly, &a.SettledTwice, &a.UnbalancedSKUs, &a.CouponsNotFreed,
		&a.MedianLateness, &a.P99Lateness, &a.WorstLateness)
	return a, err
}
