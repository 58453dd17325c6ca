package fleet

import (
	"context"
	"crypto/rand"
	_ "embed"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed lanes.lua
	lanesLua    string
	lanesScript = redis.NewScript(lanesLua)
)

// Lane is one batch's place among those that a rule has in flight on all workers. The fleet
// starts a backlog with the fewest lanes, and adds more while that makes it faster. A
// batch counts for a second at most, so a slow or dead worker holds nobody up for longer.
type Lane struct {
	fleet        *Fleet
	key, token   string
	fewest, most int
}

// NewLane does not contact Redis.
func (f *Fleet) NewLane(rule string, fewest, most int) Lane {
	return Lane{fleet: f, key: f.Keys.Lanes(rule), token: rand.Text(), fewest: fewest, most: most}
}

// Ask takes the lane, unless the fleet has enough batches in flight.
func (l Lane) Ask(ctx context.Context) (granted bool, err error) { return l.run(ctx, "ask", 0).Bool() }

// Join takes the lane for a batch that is already under way.
func (l Lane) Join(ctx context.Context) error { return l.run(ctx, "join", 0).Err() }

// Leave gives the lane up, after a batch that decided so many orders.
func (l Lane) Leave(ctx context.Context, orders int) error { return l.run(ctx, "leave", orders).Err() }

func (l Lane) run(ctx context.Context, op string, orders int) *redis.Cmd {
	return lanesScript.Run(ctx, l.fleet.rdb, []string{l.key}, op, l.token, l.fleet.now().UnixMilli(), l.fewest, l.most, orders)
}
