package consumer_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/consumer"
	"github.com/lapse/lapse/delayqueue"
)

func TestASweptOrderKeepsItsPlaceInLineUnlessItIsOld(t *testing.T) {
	f := newFixture(t, tableMode())
	require.NoError(t, f.store.Pause(t.Context()))
	missed := time.Now().Add(-time.Second)
	f.run("INSERT INTO orders (id, due) VALUES (1, $1), (2, now() - interval '30 minutes')", missed)
	f.start(consumer.Config{})

	queued := func(id string) time.Time {
		return f.awaitEntry(id, "is queued", func(_ delayqueue.Entry, found bool) bool { return found }).At
	}
	require.WithinDuration(t, missed, queued("1"), time.Millisecond)
	require.True(t, queued("2").After(queued("1")))
}
