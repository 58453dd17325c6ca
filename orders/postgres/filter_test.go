package postgres

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/orders"
)

func TestTheStoredSignatureNeverChanges(t *testing.T) {
	word, set := signature("a") // XXH64 of "a" is d24ec4f1a98c6e5b
	require.EqualValues(t, 0xd24ec4f1, word)
	require.Equal(t, int64(1<<27|1<<57|1<<6|1<<35|1<<41), set)
}

func TestAFilterLetsFewOtherOrdersThrough(t *testing.T) {
	ids := make([]orders.ID, 100_000)
	for i := range ids {
		ids[i] = orders.ID(strconv.Itoa(i))
	}
	f, passed := new(Store).filterFor(ids[:largestBatch]), 0
	for _, id := range ids[largestBatch:] {
		if word, set := signature(id); f[word%int64(len(f))]&set == set {
			passed++
		}
	}
	require.Less(t, passed, len(ids)/50)
}
