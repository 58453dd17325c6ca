-- Counts the full batches that the workers have in flight, and searches for the
-- number of them beyond which the fleet gets no faster.
--
-- KEYS  1 a hash: the search's state, and '@' .. token -> when that batch stops counting
-- ARGV  1 'ask', 'join' or 'leave', 2 the batch's token, 3 the time in milliseconds,
--       4 the fewest lanes, 5 the most, 6 for 'leave', how much work the batch did
-- Returns 0 if 'ask' finds no lane free, else 1.
local key, op, lane = KEYS[1], ARGV[1], '@' .. ARGV[2]
local now, fewest, most = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local COUNTS_FOR, FORGET_AFTER = 1000, 5000
-- A third more lanes must be this much faster to be kept.
local GAIN = 1.15

local state, in_flight = { lanes = fewest, since = now, work = 0, batches = 0, overran = 0, last_lanes = 0, last_rate = 0 }, 0
local overran = 0
local fields = redis.call('HGETALL', key)
for i = 1, #fields, 2 do
  local field, value = fields[i], tonumber(fields[i + 1])
  if state[field] then
    state[field] = value
  elseif value <= now then
    overran = redis.call('HDEL', key, field)
  elseif field ~= lane then
    in_flight = in_flight + 1
  end
end

state.overran = state.overran + overran
local refused = op == 'ask' and in_flight >= state.lanes
if op == 'leave' then
  redis.call('HDEL', key, lane)
  state.work, state.batches = state.work + ARGV[6], state.batches + math.min(ARGV[6], 1)
elseif not refused then
  redis.call('HSET', key, lane, string.format('%.0f', now + COUNTS_FOR))
end

-- Each number of lanes is tried until every lane has had four batches.
if state.batches >= 4 * state.lanes and now > state.since then
  local lanes, rate = state.lanes, state.work / (now - state.since)
  local more_is_faster = rate * GAIN >= state.last_rate
  if lanes > state.last_lanes then
    more_is_faster = rate >= state.last_rate * GAIN
  elseif lanes < state.last_lanes then
    more_is_faster = state.last_rate >= rate * GAIN
  end
  local next = more_is_faster and state.overran == 0 and math.ceil(lanes * 4 / 3) or math.floor(lanes * 3 / 4)
  state = { lanes = math.max(fewest, math.min(next, most)), since = now, work = 0, batches = 0, overran = 0, last_lanes = lanes, last_rate = rate }
end

for field, value in pairs(state) do redis.call('HSET', key, field, string.format('%.3f', value)) end
redis.call('PEXPIRE', key, FORGET_AFTER)
return refused and 0 or 1
