package delayqueue

import (
	"context"
	_ "embed"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed scripts/prelude.lua
	prelude string
	//go:embed scripts/schedule.lua
	scheduleLua string
	//go:embed scripts/take.lua
	takeLua string
	//go:embed scripts/settle.lua
	settleLua string
	//go:embed scripts/extend.lua
	extendLua string
	//go:embed scripts/lookup.lua
	lookupLua string
	//go:embed scripts/stats.lua
	statsLua string

	scheduleScript = redis.NewScript(prelude + scheduleLua)
	takeScript     = redis.NewScript(prelude + takeLua)
	settleScript   = redis.NewScript(prelude + settleLua)
	extendScript   = redis.NewScript(prelude + extendLua)
	lookupScript   = redis.NewScript(prelude + lookupLua)
	statsScript    = redis.NewScript(prelude + statsLua)
)

// run calls a script on one shard, after the two arguments that the prelude reads.
func (q *Queue) run(ctx context.Context, script *redis.Script, shard int, args ...any) *redis.Cmd {
	return script.Run(ctx, q.rdb, q.shards[shard].keys, append([]any{q.alarm.channel, shard}, args...)...)
}
