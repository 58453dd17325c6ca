package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lapse/lapse/internal/dev/testenv"
	"github.com/lapse/lapse/internal/fleet"
	"github.com/lapse/lapse/orders"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// lanes is a fleet with a clock that the test moves.
type lanes struct {
	*testing.T
	fleet *fleet.Fleet
	now   time.Time
}

func newLanes(t *testing.T) *lanes {
	l := &lanes{T: t, now: time.Now()}
	var err error
	l.fleet, err = fleet.New(testenv.Client(t, testenv.Redis(t)), orders.DefaultNamespace, func() time.Time { return l.now })
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.fleet.Close() })
	return l
}

// fill takes every free lane of a rule.
func (l *lanes) fill(rule string) (taken []fleet.Lane) {
	for {
		lane := l.fleet.NewLane(rule, 4, 32)
		granted, err := lane.Ask(l.Context())
		require.NoError(l, err)
		if !granted {
			return taken
		}
		taken = append(taken, lane)
	}
}

// drain runs rounds of batches on servers that can do so many at once, each in
// the given time, and returns how many lanes the later rounds had.
func (l *lanes) drain(capacity int, each time.Duration) (widths []int) {
	for round := range 80 {
		taken := l.fill("")
		l.now = l.now.Add(each * time.Duration(max(len(taken), capacity)) / time.Duration(capacity))
		for _, lane := range taken {
			require.NoError(l, lane.Leave(l.Context(), 3500))
		}
		if round >= 40 {
			widths = append(widths, len(taken))
		}
	}
	return widths
}

func TestLanesGrowOnlyWhileThatMakesTheFleetFaster(t *testing.T) {
	for name, c := range map[string]struct {
		capacity int
		each     time.Duration
		widths   []int
	}{
		"two cores":             {2, 100 * time.Millisecond, []int{4, 6}},
		"eleven":                {11, 100 * time.Millisecond, []int{8, 11, 15}},
		"more than can be used": {100, 100 * time.Millisecond, []int{32}},
		"batches that overrun":  {100, 2 * time.Second, []int{4}},
	} {
		t.Run(name, func(t *testing.T) {
			require.Subset(t, c.widths, newLanes(t).drain(c.capacity, c.each))
		})
	}
}

func TestALaneIsHeldForASecondAtMostAndForOneRule(t *testing.T) {
	l := newLanes(t)
	taken := l.fill("")
	require.Len(t, taken, 4)
	require.Len(t, l.fill("auto-complete"), 4)

	require.NoError(t, l.fleet.NewLane("", 4, 32).Join(t.Context()))
	require.NoError(t, taken[0].Leave(t.Context(), 1))
	require.Empty(t, l.fill(""), "the batch that joined has taken the place")
	require.NoError(t, taken[1].Leave(t.Context(), 1))
	require.Len(t, l.fill(""), 1)

	l.now = l.now.Add(time.Second)
	require.Len(t, l.fill(""), 4)
}
