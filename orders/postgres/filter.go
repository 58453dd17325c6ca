package postgres

import (
	"github.com/cespare/xxhash/v2"

	"github.com/lapse/lapse/orders"
)

const (
	// smallestFiltered keeps filters few, since a search reads them all.
	smallestFiltered = 500
	// Together these let about one absent ID in 70 through.
	ordersPerWord, bitsPerOrder = 6, 5
)

// filter is a Bloom filter of the orders in one row of history. It takes the
// place of their rows in history_orders, which would cost a sixth of the whole
// transaction, and as much again to prune.
type filter []int64

// filterFor is nil for orders that get rows: those of a small batch, and those
// that are watched for late money, which is looked up at every payment.
func (s *Store) filterFor(ids []orders.ID) filter {
	if len(ids) < smallestFiltered || s.Paid != "" {
		return nil
	}
	f := make(filter, len(ids)/ordersPerWord)
	for _, id := range ids {
		word, bits := signature(id)
		f[word%int64(len(f))] |= bits
	}
	return f
}

// signature is the bits that an order sets in a filter, all in one word: the
// one at this index, modulo the filter's length. Stored filters depend on it.
func signature(id orders.ID) (word, bits int64) {
	hash := xxhash.Sum64String(string(id))
	for i := range bitsPerOrder {
		bits |= 1 << (hash >> (6 * i) % 64)
	}
	return int64(hash >> 32), bits
}
